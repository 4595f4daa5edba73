// The page's one connection, with its status as signals.

import { computed, signal } from "@preact/signals";
import { Connection, type ConnectionStatus } from "../protocol/connection";

export { Failure, hasCode } from "../protocol/failure";
export type { Routing } from "../protocol/streams";

const status = signal<ConnectionStatus>({ state: "closed" });

const connection = new Connection(new URL("ws", location.href), (changed) => {
  status.value = changed;
});

export const broker = Object.assign(connection, {
  state: computed(() => status.value.state),
  /** A new object at every reconnect. */
  hello: computed(() => status.value.hello),
  refusal: computed(() => status.value.refusal),
});
