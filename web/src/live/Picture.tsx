import { ImageOff } from "lucide-preact";
import type { VNode } from "preact";
import { broker } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import type { Workspace } from "./workspace";

export const IMAGE_PATH = /\.(png|jpe?g|gif|webp|avif|svg|ico|bmp)$/i;

/** An image file of the workspace. */
export function Picture({
  target,
  path,
  alt,
}: {
  target: Workspace["target"];
  path: string;
  alt: string;
}): VNode {
  const { value, error } = useLoad(() => broker.call("live_asset_read", { ...target, path }), [path]);
  if (!value?.media_type.startsWith("image/")) return <NoPicture alt={alt} why={error?.message} />;
  return <img src={`data:${value.media_type};base64,${value.base64}`} alt={alt} />;
}

export function NoPicture({ alt, why }: { alt: string; why?: string }): VNode {
  return (
    <span class="badge no-picture" title={why}>
      <ImageOff /> {alt || "Image"}
    </span>
  );
}
