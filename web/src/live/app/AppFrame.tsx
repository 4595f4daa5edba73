// The boundary to a running app. It has an origin of its own, and is trusted with nothing.

import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { asPickInApp, type Picked, type Show } from "../../frame/messages";

/** All that an app needs, but not leading the dashboard elsewhere. */
const ALLOWED = "allow-scripts allow-same-origin allow-forms allow-modals allow-popups allow-downloads";

interface Props {
  origin: string;
  path: string;
  state: Omit<Show, "type">;
  onPick(element: Picked): void;
}

export function AppFrame({ origin, path, state, onPick }: Props): VNode {
  const frame = useRef<HTMLIFrameElement>(null);
  const [loads, setLoads] = useState(0);

  const shown = JSON.stringify(state);
  useLayoutEffect(() => {
    if (loads > 0) frame.current?.contentWindow?.postMessage({ type: "show", ...JSON.parse(shown) }, origin);
  }, [loads, shown, origin]);

  useEffect(() => {
    if (state.picking) frame.current?.focus();
  }, [state.picking]);

  useLayoutEffect(() => {
    function heard(message: MessageEvent<unknown>): void {
      const isFromApp = message.source === frame.current?.contentWindow && message.origin === origin;
      const element = state.picking && isFromApp && asPickInApp(message.data);
      if (element) onPick(element);
    }
    addEventListener("message", heard);
    return () => removeEventListener("message", heard);
  });

  return (
    <iframe
      ref={frame}
      title="Running app"
      src={origin + (path.startsWith("/") ? path : "/")}
      sandbox={ALLOWED}
      onLoad={() => setLoads((count) => count + 1)}
    />
  );
}
