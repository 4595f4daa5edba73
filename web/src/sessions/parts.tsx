// What the list and a session's own page both say about a session.

import { CircleAlert, Folder, GitBranch, Hand } from "lucide-preact";
import type { VNode } from "preact";
import type { SessionState, SessionSummary } from "../protocol/types";
import { baseName } from "../ui/format";
import { Machine } from "../ui/Machine";
import { Since } from "../ui/time";
import { reasonOf } from "./roster";

export function StateBadge({ state }: { state: SessionState }): VNode {
  return <span class={`badge state ${state}`}>{state}</span>;
}

type Placed = Partial<Pick<SessionSummary, "repo" | "branch" | "cwd" | "instance">>;

export function Place({ session: { repo, branch, cwd, instance } }: { session: Placed }): VNode {
  return (
    <>
      {(repo || cwd) && (
        <span class="fact" title={cwd}>
          <Folder />
          <span class="clip">{repo || baseName(cwd ?? "")}</span>
        </span>
      )}
      {branch && (
        <span class="fact" title="Branch">
          <GitBranch />
          <span class="clip">{branch}</span>
        </span>
      )}
      {instance && <Machine id={instance} />}
    </>
  );
}

/** What a session needs from the person, and since when. */
export function Need({ session }: { session: SessionSummary }): VNode | null {
  const { state, waiting_since, api_error } = session;
  if (state !== "waiting" && state !== "error") return null;
  const since = state === "waiting" ? waiting_since : api_error?.occurred_at;
  return (
    <p class={`need ${state}`}>
      {state === "waiting" ? <Hand /> : <CircleAlert />}
      <span class="clip" title={reasonOf(session)}>
        {reasonOf(session)}
      </span>
      {since !== undefined && (
        <span class="since">
          for <Since at={since} />
        </span>
      )}
    </p>
  );
}
