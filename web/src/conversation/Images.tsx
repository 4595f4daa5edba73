import type { ConversationEntry, EntryImage } from "ccmsg-client";
import { Image } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useLoad } from "../broker/hooks";
import { Dialog } from "../ui/Dialog";
import { bytes } from "../ui/format";
import { Problem } from "../ui/states";
import { useFeed } from "./feed";

export function Images({
  entry,
  images = [],
}: {
  entry: ConversationEntry;
  images?: EntryImage[];
}): VNode | null {
  if (images.length === 0) return null;
  return (
    <div class="images">
      {images.map((image, index) => (
        <Thumbnail key={`${entry.offset} ${index}`} entry={entry} index={index} size={image.bytes} />
      ))}
    </div>
  );
}

/** Its bytes are fetched once it comes into sight. */
function Thumbnail({ entry, index, size }: { entry: ConversationEntry; index: number; size: number }): VNode {
  const feed = useFeed();
  const frame = useRef<HTMLButtonElement>(null);
  const [wasInSight, setWasInSight] = useState(false);
  const [isEnlarged, setEnlarged] = useState(false);
  const { value: address, error } = useLoad(
    () => (wasInSight ? feed.window.image(entry, index) : undefined),
    [wasInSight],
  );

  useEffect(() => {
    const observer = new IntersectionObserver((changes) => {
      if (changes.some((change) => change.isIntersecting)) setWasInSight(true);
    });
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);

  return (
    <>
      <button
        ref={frame}
        type="button"
        class="thumbnail"
        title="Enlarge the image"
        onClick={() => setEnlarged(true)}
      >
        {address ? (
          <img src={address} alt="Attached" />
        ) : (
          <span class="fact muted">
            <Image /> {bytes(size)}
          </span>
        )}
      </button>
      {!address && <Problem error={error} />}
      {isEnlarged && address && (
        <Dialog wide title="Image" onClose={() => setEnlarged(false)}>
          <img class="enlarged" src={address} alt="Attached, enlarged" />
        </Dialog>
      )}
    </>
  );
}
