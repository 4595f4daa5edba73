import { broker, type Routing } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import type { SessionSearchHit, SessionSummary } from "../protocol/types";
import { sessions } from "../sessions/roster";

/** The arguments that name a session in any op. */
export type Target = { sid: string } & Routing;

export interface Session {
  target: Target;
  /** Its row in the list, which an old session no longer has. */
  row?: SessionSummary;
  about: Partial<SessionSummary & SessionSearchHit> & { sid: string };
  /** Whether its process exists. */
  alive: boolean;
}

export function useSession(sid: string, to_instance?: string): Session {
  const row = sessions.value?.find((it) => it.sid === sid && (!to_instance || it.instance === to_instance));
  const isUnlisted = Boolean(sessions.value && !row);
  const found = useLoad(
    () => (isUnlisted ? broker.call("session_search", { sid, to_instance, limit: 1 }) : undefined),
    [isUnlisted],
  );
  return {
    target: { sid, to_instance },
    row,
    about: row ?? found.value?.hits[0] ?? { sid },
    alive: row !== undefined && row.state !== "ended",
  };
}
