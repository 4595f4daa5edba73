// Makes a document's relative links and images lead to the workspace's files.

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import { linkHere } from "../../shell/route";
import { MarkdownSurroundings, type Surroundings, UnloadedImage } from "../../text/Markdown";
import { resolvePath, type Workspace } from "../workspace";

export function DocumentSurroundings(props: {
  workspace: Workspace;
  path: string;
  children: ComponentChildren;
}): VNode {
  const { workspace, path, children } = props;
  const [surroundings] = useState<Surroundings>({
    fileLink(address) {
      const linked = resolvePath(path, address);
      return linked && linkHere({ path: linked });
    },
    image: (address, alt) => (
      <Picture key={address} target={workspace.target} path={resolvePath(path, address)} alt={alt} />
    ),
  });
  return <MarkdownSurroundings value={surroundings}>{children}</MarkdownSurroundings>;
}

function Picture({ target, path, alt }: { target: Workspace["target"]; path?: string; alt: string }): VNode {
  const { value } = useLoad(
    () => (path ? broker.call("live_asset_read", { ...target, path }) : undefined),
    [],
  );
  if (!value?.media_type.startsWith("image/")) return <UnloadedImage alt={alt} />;
  return <img src={`data:${value.media_type};base64,${value.base64}`} alt={alt} />;
}
