// Calls and topics as component state.

import type { TopicName, Topics } from "ccmsg-client";
import { useEffect, useRef, useState } from "preact/hooks";
import { broker, type Routing } from "./broker";
import { isReachable } from "./mesh";

export interface Loaded<Value> {
  value?: Value;
  error?: Error;
}

/** Loads again when `inputs` change and after a reconnect, keeping the last value meanwhile. */
export function useLoad<Value>(load: () => Promise<Value> | undefined, inputs: unknown[]): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value>>({});
  const latest = useRef(load);
  latest.current = load;
  const hello = broker.hello.value;
  useEffect(() => {
    if (!hello) return;
    let wanted = true;
    latest.current()?.then(
      (value) => wanted && setLoaded({ value }),
      (error: Error) => wanted && setLoaded(({ value }) => ({ value, error })),
    );
    return () => {
      wanted = false;
    };
  }, [hello, ...inputs]);
  return loaded;
}

/** The latest value of a whole-value topic. */
export function useTopic<Family extends keyof Topics>(
  family: Family,
  parameter?: string,
  { to_instance }: Routing = {},
): Loaded<Topics[Family]> {
  const [loaded, setLoaded] = useState<Loaded<Topics[Family]>>({});
  const reachable = isReachable(to_instance);
  useEffect(() => {
    if (!reachable) return;
    const topic: TopicName = parameter === undefined ? family : `${family}:${parameter}`;
    return broker.subscribe(topic, {
      args: () => ({ to_instance }),
      frame: (value) => setLoaded({ value: value as Topics[Family] }),
      failed: (error) => setLoaded(({ value }) => ({ value, error })),
      problem: (error) => setLoaded(({ value }) => ({ value, error })),
    });
  }, [family, parameter, to_instance, reachable]);
  return loaded;
}

export interface Action {
  busy: boolean;
  error?: Error;
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that a person sets off: one at a time, and its failure kept for showing. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (state.busy) return;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: error as Error });
    }
  }
  return { ...state, run };
}
