// The page's one connection, with its status as signals.

import { computed, signal } from "@preact/signals";
import { Connection, webSocket } from "ccmsg-client";

export { Failure, hasCode, type Routing } from "ccmsg-client";

const connection = new Connection();
const status = signal(connection.status);
connection.onStatus((changed) => {
  status.value = changed;
});

export const broker = Object.assign(connection, {
  state: computed(() => status.value.state),
  /** A new object at every reconnect. */
  hello: computed(() => status.value.hello),
  isChecking: computed(() => status.value.isChecking === true),
  refusal: computed(() => status.value.refusal),
  /** Connects to the broker that served this page. */
  openWith(token: string): void {
    connection.open(webSocket({ url: new URL("ws", location.href), token }));
  },
});
