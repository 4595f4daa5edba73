// The protocol client on its own, with no page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Connection, webSocket } from "ccmsg-client";
import { Bed, eventually } from "./support/bed";
import { title } from "./support/records";

test("each listener of a topic gets its value, and the last one keeps it going", async (t) => {
  const bed = await Bed.start(t);
  await bed.running([title("One")]);
  const connection = new Connection();
  t.after(() => connection.close());
  const counts = new Map<string, number>();
  const listen = (name: string): (() => void) =>
    connection.subscribe("running_sessions", {
      frame: ({ sessions }) => counts.set(name, sessions.length),
    });

  const stopEarly = listen("early");
  connection.open(webSocket({ url: `http://${bed.address}`, token: bed.token }));
  await eventually("the first listener's value", () => counts.get("early") === 1);
  listen("late");
  await eventually("the second listener's value", () => counts.get("late") === 1);
  stopEarly();
  await bed.running([title("Two")]);
  await eventually("the change", () => counts.get("late") === 2);
  assert.equal(counts.get("early"), 1);
});
