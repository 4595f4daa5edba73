// The controls of one exchange with the agent. An accept starts at a button in here, and nowhere else.

import { Check, RotateCw, Sparkles } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { broker, Failure } from "../../broker/broker";
import { useAction } from "../../broker/hooks";
import type { LiveAction, LiveRequest } from "../../protocol/types";
import { Button } from "../../ui/buttons";
import { useKeys } from "../../ui/keys";
import { Problem, Spinner } from "../../ui/states";
import { isUndecided, type Workspace } from "../workspace";
import { Instruction } from "./Instruction";
import type { ShownTurn } from "./useTurns";

interface Props {
  workspace: Workspace;
  turn: ShownTurn;
  /** Why an accept would fail, if the editor can already tell. */
  staleness?: string;
  canAccept: boolean;
  /** Sends the same request for the file as it is now. Left out if its target is gone. */
  askAgain?(): Promise<unknown>;
  /** The chosen variant's diff. */
  children?: ComponentChildren;
}

export function TurnCard({
  workspace: { target, live },
  turn,
  staleness,
  canAccept,
  askAgain,
  children,
}: Props): VNode {
  const { request, variant } = turn;
  const { preview_id } = turn.preview;
  const [steering, setSteering] = useState(false);
  const { run, busy, error } = useAction();
  const isOpen = isUndecided(turn) && !staleness;
  const variant_id = variant?.variant_id;
  const isExplainedAbove = error instanceof Failure && error.code === "base_drift";

  const resolve = (action: LiveAction): Promise<unknown> =>
    broker.call("live_resolve", { ...target, preview_id, action, variant_id });
  const steer = (instruction: string): Promise<unknown> =>
    broker.call("live_request", { ...target, kind: "steer", preview_id, variant_id, instruction });
  async function close(): Promise<void> {
    if (isUndecided(turn)) await resolve("discard");
    else turn.dismiss();
  }
  async function retry(): Promise<void> {
    // An unanswered request holds the workspace's one slot. An answered one stays until its successor is in.
    const holdsSlot = turn.preview.state === "requested";
    if (holdsSlot) await close();
    await askAgain?.();
    if (!holdsSlot) await close();
  }

  return (
    <section class="card turn stack" aria-label="Request">
      <p class="asked">
        <Sparkles /> <span class="plain">{request.instruction}</span>
      </p>
      {!isOpen && (
        <p class={`notice ${request.outcome === "completed" ? "" : "warn"}`} role="alert">
          {isUndecided(turn) ? staleness : ending(request)}
          {!askAgain && " What it was about is gone, so select something else."}
        </p>
      )}
      {isOpen && !variant && (
        <p class="fact muted" role="status">
          <Spinner /> {progress(request, live.attached)}
        </p>
      )}
      {isOpen && variant && <Variants turn={turn} />}
      {isOpen && children}
      {!isExplainedAbove && <Problem error={error} />}
      {isOpen && steering ? (
        <Instruction
          label="What should be different?"
          attached={live.attached}
          onSend={steer}
          onCancel={() => setSteering(false)}
        />
      ) : (
        <div class="actions end">
          <Button disabled={busy} onClick={() => run(close)}>
            {!isOpen ? "Dismiss" : variant ? "Discard" : "Cancel request"}
          </Button>
          {isOpen && <Button onClick={() => setSteering(true)}>Steer</Button>}
          {isOpen && variant?.acceptable && (
            <Button
              icon={Check}
              tone="primary"
              disabled={busy || !canAccept}
              onClick={() => run(() => resolve("accept"))}
            >
              Accept
            </Button>
          )}
          {!isOpen && askAgain && (
            <Button key="again" icon={RotateCw} tone="primary" disabled={busy} onClick={() => run(retry)}>
              Ask again
            </Button>
          )}
        </div>
      )}
    </section>
  );
}

function Variants({ turn: { preview, variant, isNewest, choose } }: { turn: ShownTurn }): VNode {
  const { variants } = preview;
  function cycle(by: number): void {
    const next = variant && variants.at((variants.indexOf(variant) + by) % variants.length);
    if (next) choose(next);
  }
  useKeys(isNewest ? { ArrowLeft: () => cycle(-1), ArrowRight: () => cycle(1) } : {});
  return (
    <fieldset class="actions variants" aria-label="Variants">
      {variants.map((it, index) => (
        <Button key={it.variant_id} aria-pressed={it === variant} onClick={() => choose(it)}>
          <span class="clip">{it.label || `Variant ${index + 1}`}</span>
        </Button>
      ))}
      {isNewest && variants.length > 1 && (
        <span class="wide-only" title="The arrow keys cycle through the variants">
          <kbd>←</kbd> <kbd>→</kbd>
        </span>
      )}
    </fieldset>
  );
}

function progress({ state, message }: LiveRequest, attached: boolean): string {
  if (!attached) return "Waiting for an agent to attach…";
  return state === "working" ? message || "The agent is working…" : "Sent to the agent…";
}

function ending({ state, outcome, message = "" }: LiveRequest): string {
  if (outcome === "completed") return `The agent finished without variants. ${message}`;
  return `${state === "error" ? "The request failed." : "This request is stale."} ${message}`;
}
