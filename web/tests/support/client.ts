import type { TestContext } from "node:test";
import { type Connection, connect } from "ccmsg-client";
import type { Bed } from "./bed";

/** The owner's connection, closed with the test. */
export async function connected(t: TestContext, bed: Bed, address = bed.address): Promise<Connection> {
  const broker = await connect({ url: `ws://${address}`, token: bed.token });
  t.after(() => broker.close());
  return broker;
}
