import type { VNode } from "preact";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import { Diff } from "../../text/Diff";
import { Loading, Problem } from "../../ui/states";
import { TurnCard } from "../turn/TurnCard";
import type { ShownTurn } from "../turn/useTurns";
import { type EditorProps, isStale } from "../workspace";

interface Props extends EditorProps {
  turn: ShownTurn;
  /** Changes whenever one of the page's files does. */
  revisions: string;
  askAgain(instruction: string): Promise<unknown>;
}

/** A preview does not prove what its patch holds, so the source diff is shown before an accept is possible. */
export function ElementTurn({ turn, revisions, askAgain, ...editor }: Props): VNode {
  const { workspace, file } = editor;
  const { preview, variant } = turn;
  const { value, error } = useLoad(
    () =>
      variant && broker.call("live_preview_read", { ...workspace.target, preview_id: preview.preview_id }),
    [preview.state, revisions],
  );
  const files = value?.files.filter(({ variant_id }) => variant_id === variant?.variant_id) ?? [];
  const drifted = files.find((patched) => patched.drifted);
  const change = isStale(turn, file)
    ? "The page has changed since you picked the element."
    : drifted && `${drifted.path} has changed since the agent read it.`;
  return (
    <TurnCard
      {...editor}
      turn={turn}
      staleness={change && `This request is stale. ${change}`}
      canAccept={files.length > 0}
      askAgain={askAgain}
    >
      <Problem error={error} />
      {variant && !variant.acceptable && (
        <p class="notice">
          Visual only: the agent gave no source change for this variant, so it cannot be accepted.
        </p>
      )}
      {variant?.acceptable && !variant.dom_preview_ops?.length && (
        <p class="notice">No preview: the page shows nothing of this variant until you accept it.</p>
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
