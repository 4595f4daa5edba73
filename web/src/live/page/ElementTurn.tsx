import type { VNode } from "preact";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import type { LiveElement } from "../../protocol/types";
import { Diff } from "../../text/Diff";
import { Loading, Problem } from "../../ui/states";
import { TurnCard } from "../turn/TurnCard";
import type { ShownTurn } from "../turn/useTurns";
import { type Workspace, wholeInstruction } from "../workspace";

interface Props {
  workspace: Workspace;
  turn: ShownTurn;
  /** Changes whenever one of the page's files does. */
  revisions: string;
  ask(element: LiveElement | undefined, instruction: string): Promise<unknown>;
}

/** A preview does not prove what its patch holds, so the source diff is shown before an accept is possible. */
export function ElementTurn({ workspace, turn, revisions, ask }: Props): VNode {
  const { request, preview, variant } = turn;
  const { value, error } = useLoad(
    () =>
      variant && broker.call("live_preview_read", { ...workspace.target, preview_id: preview.preview_id }),
    [preview.state, revisions],
  );
  const files = value?.files.filter(({ variant_id }) => variant_id === variant?.variant_id) ?? [];
  const drifted = files.find((file) => file.drifted);
  return (
    <TurnCard
      workspace={workspace}
      turn={turn}
      staleness={drifted && `This request is stale. ${drifted.path} has changed since the agent read it.`}
      canAccept={files.length > 0}
      askAgain={() => ask(request.element, wholeInstruction(request))}
    >
      <Problem error={error} />
      {variant && !variant.acceptable && (
        <p class="notice">
          Visual only: the agent gave no source change for this variant, so it cannot be accepted.
        </p>
      )}
      {variant?.patch &&
        (value ? <p>{variant.patch.summary}</p> : !error && <Loading what="Loading the source diff" />)}
      {files.map(({ path, current, content }) => (
        <figure key={path} aria-label={`Changes to ${path}`}>
          <figcaption>
            <code>{path}</code> {current === undefined && <span class="badge good">new</span>}
          </figcaption>
          <Diff numbered before={current ?? ""} after={content} />
        </figure>
      ))}
    </TurnCard>
  );
}
