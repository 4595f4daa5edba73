import type { SessionSummary } from "ccmsg-client";
import { useEffect, useRef } from "preact/hooks";
import { may } from "../broker/allowed";
import { broker, type Routing } from "../broker/broker";
import { noteArrival } from "../broker/freshness";
import { type Loaded, useTopic } from "../broker/hooks";
import { link, route } from "../shell/route";
import { isVisible } from "../shell/viewport";

/** The arguments that name a session in any op. */
export type Target = { sid: string } & Routing;

export interface Session {
  target: Target;
  row: SessionSummary;
  /** Whether a process is at work under the id that is shown. */
  alive: boolean;
  /** The id that it goes by now, if that is not the one shown. */
  successor?: string;
}

export function useSession(sid: string, to_instance?: string): Loaded<Session> {
  const target = { sid, to_instance };
  const { value, error } = useTopic("session_summary", sid, target);
  if (!value) return { error };
  const row = value.session;
  noteArrival(row);
  const successor = row.sid === sid ? undefined : row.sid;
  return { value: { target, row, alive: !successor && row.state !== "ended", successor }, error };
}

/** Takes someone who was following a session along to its new id. One who came for the old id stays. */
export function useCarryOn({ alive, successor }: Session, isFollowing: boolean): void {
  const wasAlive = useRef(false);
  wasAlive.current ||= alive;
  useEffect(() => {
    const { on, pane } = route.peek().params;
    if (successor && wasAlive.current && isFollowing)
      location.replace(link("session", successor, { on, pane }));
  }, [successor]);
}

/** Clears the mark of a finished turn once its end is on the screen. */
export function useMarkSeen({ target, row, successor }: Session, showsEnd: boolean): void {
  const isSeen = showsEnd && isVisible.value && !successor && may("session_mark_seen");
  const turn_at = isSeen ? row.unseen_turn_at : undefined;
  useEffect(() => {
    // If it fails the mark stays, which is the truth.
    if (turn_at !== undefined) broker.call("session_mark_seen", { ...target, turn_at }).catch(() => {});
  }, [turn_at, broker.hello.value]);
}
