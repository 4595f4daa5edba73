import type { SessionSearchArgs, SessionSearchResult } from "ccmsg-client";
import { useEffect, useState } from "preact/hooks";
import { broker, type Routing } from "../broker/broker";
import { instances, meshProblem } from "../broker/mesh";
import type { Visit } from "./visit";

const PAGE = 25;
const TYPING_PAUSE_MS = 120;

/** A search cannot be called back once it is sent, so each waits here, where it can still be dropped. */
let inFlight: Promise<unknown> = Promise.resolve();

/** All pages so far, as one. */
export interface Answer {
  question: string;
  /** The connection and the machines from which it came. */
  sources: unknown[];
  result: SessionSearchResult;
}

export interface Search {
  result?: SessionSearchResult;
  error?: Error;
  busy: boolean;
  more(): void;
}

export function useSearch(args: SessionSearchArgs & Routing, visit: Visit): Search {
  const question = JSON.stringify(args);
  const machines = instances.value.filter(({ reachable }) => reachable).map(({ id }) => id);
  const sources = [broker.hello.value, machines.join(), meshProblem.value];
  const [answer, setAnswer] = useState(visit.answer);
  const [failure, setFailure] = useState<{ question: string; error: Error }>();
  const [moreAfter, setMoreAfter] = useState<string>();

  const earlier = answer?.question === question ? answer.result : undefined;
  const wantsMore = earlier?.cursor !== undefined && earlier.cursor === moreAfter;
  const isCurrent = earlier && !wantsMore && sources.every((source, at) => source === answer?.sources[at]);
  const error = failure?.question === question ? failure.error : undefined;

  useEffect(() => {
    if (isCurrent) return;
    let wanted = true;
    async function ask(): Promise<void> {
      if (!wanted) return;
      setFailure(undefined);
      try {
        const result = await next(JSON.parse(question), earlier, wantsMore);
        if (!wanted) return;
        visit.answer = { question, sources, result };
        setAnswer(visit.answer);
      } catch (error) {
        if (wanted) setFailure({ question, error: error as Error });
      }
      if (wanted) setMoreAfter(undefined);
    }
    const send = (): void => {
      inFlight = inFlight.then(ask);
    };
    const pause = setTimeout(send, earlier ? 0 : TYPING_PAUSE_MS);
    return () => {
      wanted = false;
      clearTimeout(pause);
    };
  }, [question, wantsMore, ...sources]);

  return {
    // While a new question is on its way, the last one's hits stay, so that the page does not flicker.
    result: error ? earlier : answer?.result,
    error,
    busy: !isCurrent && !error,
    more: () => setMoreAfter(earlier?.cursor),
  };
}

async function next(
  args: SessionSearchArgs & Routing,
  earlier: SessionSearchResult | undefined,
  wantsMore: boolean,
): Promise<SessionSearchResult> {
  if (earlier && wantsMore) {
    const page = await broker.call("session_search", { ...args, cursor: earlier.cursor, limit: PAGE });
    return { ...page, hits: [...earlier.hits, ...page.hits] };
  }
  // A machine has come or gone. Someone who has read on keeps their list, and learns what else there is.
  if (earlier?.cursor && earlier.hits.length > PAGE) {
    const page = await broker.call("session_search", { ...args, cursor: earlier.cursor, limit: 1 });
    const remaining = (page.remaining ?? 0) + page.hits.length;
    return { ...page, hits: earlier.hits, cursor: earlier.cursor, remaining };
  }
  return broker.call("session_search", { ...args, limit: Math.max(PAGE, earlier?.hits.length ?? 0) });
}
