import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import type { LiveBlock, LiveSnapshotResult } from "../../protocol/types";
import { Diff } from "../../text/Diff";
import { useKeys } from "../../ui/keys";
import { TurnCard } from "../turn/TurnCard";
import type { ShownTurn } from "../turn/useTurns";
import { type EditorProps, type Turn, wholeInstruction } from "../workspace";

/** A request holds for one revision only, so any edit to the file outdates it. */
export function isStale({ request }: Turn, file: LiveSnapshotResult): boolean {
  return (request.base_revision ?? 0) < file.revision;
}

export function BlockTurn({
  workspace,
  file,
  turn,
  block,
}: EditorProps & { turn: ShownTurn; block?: LiveBlock }): VNode {
  const { request, variant } = turn;
  const [showsDiff, setShowsDiff] = useState(true);
  useKeys(turn.isNewest ? { d: () => setShowsDiff(!showsDiff) } : {});

  const askAgain = (block_ref: string) => () =>
    broker.call("live_request", {
      ...workspace.target,
      kind: "generate",
      path: file.path,
      base_revision: file.revision,
      block_ref,
      instruction: wholeInstruction(request),
      selection: request.selection,
    });
  const changed = block?.ref === request.block_ref ? "The file has" : "This block has";
  return (
    <TurnCard
      workspace={workspace}
      turn={turn}
      staleness={
        isStale(turn, file) ? `This request is stale. ${changed} changed since you asked.` : undefined
      }
      canAccept
      askAgain={block && askAgain(block.ref)}
    >
      {variant && (
        <details open={showsDiff} onToggle={(event) => setShowsDiff(event.currentTarget.open)}>
          <summary class="muted small">Diff</summary>
          <Diff before={request.block_markdown ?? ""} after={variant.markdown ?? ""} />
        </details>
      )}
    </TurnCard>
  );
}
