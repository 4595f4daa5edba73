// A row outlives the connection that brought it, so that the page does not go blank. It is then out of date.

import type { HelloResult, SessionSummary } from "ccmsg-client";
import { broker } from "./broker";

const connections = new WeakMap<SessionSummary, HelloResult | undefined>();

/** Call it when a row arrives. */
export function noteArrival(row: SessionSummary): void {
  if (!connections.has(row)) connections.set(row, broker.hello.peek());
}

/** Whether it came over the connection in use, and that is known to be alive. */
export function isFresh(row: SessionSummary): boolean {
  return !broker.isChecking.value && connections.get(row) === broker.hello.value;
}
