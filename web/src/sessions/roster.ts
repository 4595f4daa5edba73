// The sessions of every machine, in the order in which they need a person.

import { computed } from "@preact/signals";
import { machineParam, perInstance } from "../broker/mesh";
import type { SessionState, SessionSummary } from "../protocol/types";
import { link, type Params } from "../shell/route";
import { baseName } from "../ui/format";

const URGENCY: SessionState[] = ["waiting", "error", "busy", "running", "idle", "ended"];

const lists = perInstance("sessions");

export const sessions = computed(
  () => lists.value && [...lists.value.values()].flatMap((list) => list.sessions).sort(byNeed),
);

export const needy = computed(
  () => sessions.value?.filter(({ state }) => state === "waiting" || state === "error") ?? [],
);

function byNeed(a: SessionSummary, b: SessionSummary): number {
  return (
    URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state) ||
    (a.waiting_since ?? 0) - (b.waiting_since ?? 0) ||
    b.last_activity_at - a.last_activity_at
  );
}

export function titleOf(session: { sid: string; title?: string; summary?: string; cwd?: string }): string {
  return session.title || session.summary || baseName(session.cwd ?? "") || session.sid.slice(0, 8);
}

export function reasonOf({ state, waiting_for, api_error }: SessionSummary): string {
  if (state === "waiting") return `Waiting: ${waiting_for ?? "your answer"}`;
  return api_error?.text ?? "Stopped on an error";
}

export function sessionLink(session: { sid: string; instance: string }, params: Params = {}): string {
  return link("session", session.sid, { on: machineParam(session.instance), ...params });
}
