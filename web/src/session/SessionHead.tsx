import type { ForkOrigin } from "ccmsg-client";
import { Ellipsis, GitFork } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Find, FindButton } from "../search/Find";
import { Doubt, Place, StateBadge } from "../sessions/parts";
import { titleOf } from "../sessions/roster";
import { linkHere, route, setParams } from "../shell/route";
import { Button, IconButton } from "../ui/buttons";
import { Actions } from "./actions/Actions";
import type { Session } from "./session";

interface Props {
  session: Session;
  origin?: ForkOrigin;
  doubt?: string;
}

/** On a narrow screen the facts and actions are folded away, to leave the room to the conversation. */
export function SessionHead({ session, origin, doubt }: Props): VNode {
  const { row, successor } = session;
  const [isUnfolded, setUnfolded] = useState(false);
  const showsStatus = route.value.params.pane === "status";
  return (
    <header class={`session-head ${isUnfolded ? "unfolded" : ""}`}>
      <div class="title-line">
        <h1 class="clip">{titleOf(row)}</h1>
        {successor ? <span class="badge">an earlier part</span> : <StateBadge state={row.state} />}
        <FindButton />
      </div>
      <div class="pane-switch">
        <Button
          tone="quiet"
          aria-pressed={showsStatus}
          onClick={() => setParams({ pane: showsStatus ? undefined : "status" })}
        >
          Status
        </Button>
        <IconButton
          icon={Ellipsis}
          label="Details and actions"
          aria-pressed={isUnfolded}
          onClick={() => setUnfolded(!isUnfolded)}
        />
      </div>
      <div class="facts">
        <Place session={row} />
        {row.model && <span>{[row.model, row.effort].filter(Boolean).join(" · ")}</span>}
        {origin && (
          <a
            class="fact"
            href={linkHere({
              at: origin.seam_offset?.toString(),
              agent: undefined,
              mark: undefined,
              pane: undefined,
            })}
          >
            <GitFork /> Forked from {origin.sid.slice(0, 8)}
          </a>
        )}
      </div>
      <Actions session={session} />
      <Doubt cause={doubt} />
      <Find target={session.target} />
    </header>
  );
}
