// The boundary to a workspace's page, which is trusted with nothing.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { asPick, type Load, type Picked, type Show, type ToFrame } from "../../frame/messages";

interface Props {
  title: string;
  page: Omit<Load, "type">;
  state: Omit<Show, "type">;
  onPick(element: Picked): void;
}

/** It loads one page in its life. Give it a new `key` for another. */
export function Frame({ title, page, state, onPick }: Props): VNode {
  const frame = useRef<HTMLIFrameElement>(null);
  const [loaded, setLoaded] = useState(false);
  // The frame has no origin to name. What is sent is the page's own, and holds no secret.
  const post = useRef((message: ToFrame) => frame.current?.contentWindow?.postMessage(message, "*")).current;

  function load(): void {
    if (!loaded) post({ type: "load", ...page });
    setLoaded(true);
  }

  const shown = JSON.stringify(state);
  useLayoutEffect(() => {
    if (loaded) post({ type: "show", ...JSON.parse(shown) });
  }, [loaded, shown, post]);

  useEffect(() => {
    if (state.picking) frame.current?.focus();
  }, [state.picking]);

  useLayoutEffect(() => {
    function heard({ source, data }: MessageEvent<unknown>): void {
      const picked = state.picking && source && source === frame.current?.contentWindow && asPick(data);
      if (picked) onPick(picked);
    }
    addEventListener("message", heard);
    return () => removeEventListener("message", heard);
  });

  return <iframe ref={frame} title={title} src="frame.html" sandbox="allow-scripts" onLoad={load} />;
}
