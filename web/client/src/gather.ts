// Topics to which each instance of a mesh contributes a value.

import type { Connection } from "./connection.js";
import type { Failure } from "./failure.js";
import type { DataOf, TopicName } from "./streams.js";
import type { InstanceId } from "./types.js";

/** A new object at each change, with a new map for the part that changed. */
export interface Gathered<Value> {
  /** The latest value from each instance; `undefined` until the first. */
  values?: ReadonlyMap<InstanceId, Value>;
  /** Why values may be missing or out of date, by instance. */
  problems: ReadonlyMap<InstanceId, Failure>;
}

/** Keeps the latest value from each instance until the returned function is called. */
export function gather<Topic extends TopicName>(
  connection: Connection,
  topic: Topic,
  changed: (gathered: Gathered<DataOf<Topic>>) => void,
): () => void {
  let gathered: Gathered<DataOf<Topic>> = { problems: new Map() };
  /** Only what came since the stream last started, so that an instance that has left drops out. */
  let latest = new Map<InstanceId, DataOf<Topic>>();

  function update(change: Partial<typeof gathered>): void {
    gathered = { ...gathered, ...change };
    changed(gathered);
  }

  function setProblem(failure: Failure | undefined, instance: InstanceId): void {
    const problems = new Map(gathered.problems);
    if (failure) problems.set(instance, failure);
    else problems.delete(instance);
    update({ problems });
  }

  return connection.subscribe(topic, {
    opened() {
      latest = new Map();
      update({ problems: new Map() });
    },
    frame(data, instance) {
      latest.set(instance, data);
      update({ values: new Map(latest) });
    },
    failed: (failure) => setProblem(failure, connection.status.hello?.instance ?? ""),
    problem: setProblem,
  });
}
