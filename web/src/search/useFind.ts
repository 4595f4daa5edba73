// Stepping through a session's matches. The broker finds them, so they need not be loaded.

import type { SessionFindArgs, SessionFindResult } from "ccmsg-client";
import { useEffect, useRef, useState } from "preact/hooks";
import { broker } from "../broker/broker";
import type { Target } from "../session/session";
import { route, setParams } from "../shell/route";
import { placeParams } from "./args";

const TYPING_PAUSE_MS = 200;

type Where = Pick<SessionFindArgs, "skip" | "from_offset" | "from_agent_id">;

export interface Finding {
  /** Its one match is the current one. */
  result?: SessionFindResult;
  error?: Error;
  /** Moves by this many matches, around the ends. */
  step(by: number): void;
}

export function useFind(args: SessionFindArgs & Target): Finding {
  const question = JSON.stringify(args);
  const [shown, setShown] = useState<Omit<Finding, "step">>({});
  const latest = useRef<{ question: string; result?: SessionFindResult }>({ question });
  const queue = useRef(Promise.resolve());
  const isEmpty = !args.query?.trim() && !args.file;

  /** One at a time, so that each step starts where the one before it ended. */
  function enqueue(look: () => Promise<SessionFindResult>): void {
    const asked = latest.current;
    queue.current = queue.current.then(async () => {
      if (latest.current !== asked) return;
      try {
        const result = await look();
        if (latest.current !== asked) return;
        asked.result = result;
        setShown({ result });
        const [match] = result.matches;
        setParams(match ? placeParams(match) : { mark: undefined });
      } catch (error) {
        if (latest.current === asked) setShown({ error: error as Error });
      }
    });
  }

  function ask(where: Where): Promise<SessionFindResult> {
    return broker.call("session_find", { ...args, ...where, limit: 1 });
  }

  /** The first match from the place in the address on, or else the first of all. */
  async function nearest(): Promise<SessionFindResult> {
    const { at, agent } = route.peek().params;
    const result = await ask({ from_offset: /^\d+$/.test(at ?? "") ? Number(at) : 0, from_agent_id: agent });
    return result.matches.length === 0 && result.total > 0 ? ask({}) : result;
  }

  function step(by: number): void {
    if (isEmpty) return;
    enqueue(() => {
      const current = latest.current.result;
      if (!current?.total) return nearest();
      return ask({ skip: (current.skipped + by + current.total) % current.total });
    });
  }

  useEffect(() => {
    latest.current = { question };
    const pause = setTimeout(() => {
      if (!isEmpty) return enqueue(async () => latest.current.result ?? nearest());
      setShown({});
      setParams({ mark: undefined });
    }, TYPING_PAUSE_MS);
    return () => {
      clearTimeout(pause);
      latest.current = { question };
    };
  }, [question]);

  return { ...shown, step };
}
