import { effect, signal } from "@preact/signals";
import type { HelloResult } from "ccmsg-client";
import type { FunctionComponent, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { broker } from "../broker/broker";
import type { Loaded } from "../broker/hooks";
import { Button } from "./buttons";
import { Loading, Problem } from "./states";

let firstHello: HelloResult | undefined;
effect(() => {
  firstHello ??= broker.hello.value;
});

/** A component whose code is fetched when it is first shown, or earlier by `preload`. */
export function onDemand<Props extends object>(
  load: () => Promise<FunctionComponent<Props>>,
): FunctionComponent<Props> & { preload(): void } {
  const loaded = signal<Loaded<FunctionComponent<Props>>>({});
  async function fetchCode(): Promise<void> {
    loaded.value = await load().then(
      (value) => ({ value }),
      () => ({ error: new Error("This part of the page could not be loaded.") }),
    );
  }
  function OnDemand(props: Props): VNode {
    useEffect(() => void fetchCode(), []);
    const { value: Component, error } = loaded.value;
    if (Component) return <Component {...props} />;
    return error ? <NotLoaded error={error} /> : <Loading what="Loading" />;
  }
  return Object.assign(OnDemand, { preload: fetchCode });
}

/**
 * A browser remembers a failed import, and a broker that was upgraded has other files, so only a reload
 * helps. Waiting for a later connection than the page's first keeps that from becoming a loop.
 */
function NotLoaded({ error }: { error: Error }): VNode {
  const isOnline = broker.state.value === "online";
  const isBack = isOnline && broker.hello.value !== firstHello;
  useEffect(() => {
    if (isBack) location.reload();
  }, [isBack]);
  if (!isOnline) return <Loading what="Waiting for the broker" />;
  return (
    <Problem error={error}>
      <Button onClick={() => location.reload()}>Reload</Button>
    </Problem>
  );
}
