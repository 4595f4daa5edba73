import { useEffect, useState } from "preact/hooks";
import { broker, type Routing } from "../broker/broker";
import type { Loaded } from "../broker/hooks";
import type { SessionSearchArgs, SessionSearchResult } from "../protocol/types";

const PAGE = 25;
const TYPING_PAUSE_MS = 120;

/** The broker runs one search at a time, so each waits here, where it can still be dropped. */
let inFlight: Promise<unknown> = Promise.resolve();

export interface Search extends Loaded<SessionSearchResult> {
  busy: boolean;
  more(): void;
}

export function useSearch(args: SessionSearchArgs & Routing): Search {
  const question = JSON.stringify(args);
  const [paging, setPaging] = useState({ question, skip: 0 });
  const [answer, setAnswer] = useState<Loaded<SessionSearchResult> & { to?: string }>({});
  if (paging.question !== question) setPaging({ question, skip: 0 });
  const skip = paging.question === question ? paging.skip : 0;
  const hello = broker.hello.value;

  useEffect(() => {
    let wanted = Boolean(hello);
    const to = skip + question;
    async function ask(): Promise<void> {
      if (!wanted) return;
      try {
        const page = await broker.call("session_search", { ...JSON.parse(question), skip, limit: PAGE });
        if (wanted) setAnswer(({ value }) => ({ to, value: skip && value ? joined(value, page) : page }));
      } catch (error) {
        if (wanted)
          setAnswer(({ value }) => ({ to, value: skip ? value : undefined, error: error as Error }));
      }
    }
    const pause = setTimeout(() => {
      inFlight = inFlight.then(ask);
    }, TYPING_PAUSE_MS);
    return () => {
      wanted = false;
      clearTimeout(pause);
    };
  }, [question, skip, hello]);

  return {
    ...answer,
    busy: answer.to !== skip + question,
    more: () => setPaging({ question, skip: skip + PAGE }),
  };
}

/** A session that was written to between two pages can be on both. */
function joined(earlier: SessionSearchResult, page: SessionSearchResult): SessionSearchResult {
  const hits = new Map([...earlier.hits, ...page.hits].map((hit) => [hit.instance + hit.file, hit]));
  return { ...page, hits: [...hits.values()] };
}
