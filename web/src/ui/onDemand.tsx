import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { useEffect } from "preact/hooks";
import type { Loaded } from "../protocol/hooks";
import { Button } from "./buttons";
import { Loading, Problem } from "./states";

/** A component whose code is fetched when it is first shown. */
export function onDemand<Props extends object>(
  load: () => Promise<FunctionComponent<Props>>,
): FunctionComponent<Props> {
  const loaded = signal<Loaded<FunctionComponent<Props>>>({});
  async function fetchCode(): Promise<void> {
    loaded.value = await load().then(
      (value) => ({ value }),
      () => ({ error: new Error("This part of the page could not be loaded.") }),
    );
  }
  return function OnDemand(props) {
    useEffect(() => void fetchCode(), []);
    const { value: Component, error } = loaded.value;
    if (Component) return <Component {...props} />;
    if (!error) return <Loading what="Loading" />;
    return (
      <Problem error={error}>
        <Button onClick={() => location.reload()}>Reload</Button>
      </Problem>
    );
  };
}
