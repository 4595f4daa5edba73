import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useAction } from "../../broker/hooks";
import type { LiveBlock, LiveBlockOp } from "../../protocol/types";
import { Button } from "../../ui/buttons";
import { onDemand } from "../../ui/onDemand";
import { Problem } from "../../ui/states";
import type { EditorProps } from "../workspace";

const SourceBox = onDemand(async () => (await import("./SourceBox")).SourceBox);

interface Props extends EditorProps {
  /** The block when the edit began; none for a new one. */
  original?: LiveBlock;
  /** What has become of it since. */
  current?: LiveBlock;
  onDone(): void;
}

export function HandEdit({ workspace, file, original, current, onDone }: Props): VNode {
  const [draft, setDraft] = useState(() => draftOf(original?.markdown ?? ""));
  const { run, busy, error } = useAction();
  const isOvertaken = original?.markdown !== current?.markdown;

  async function save(): Promise<void> {
    const { markdown, idempotency_key } = draft;
    const op: LiveBlockOp = current
      ? markdown.trim()
        ? { type: "block.replace", ref: current.ref, markdown }
        : { type: "block.delete", ref: current.ref }
      : { type: "block.append", markdown };
    if (markdown !== (current?.markdown ?? "")) {
      const base = { path: file.path, base_revision: file.revision };
      await broker.call("live_commit", { ...workspace.target, ...base, idempotency_key, ops: [op] });
    }
    onDone();
  }

  return (
    <section class="card turn stack" aria-label="Edit by hand">
      {isOvertaken && (
        <p class="notice warn" role="alert">
          {current
            ? "This block changed while you were editing. Saving replaces the version above."
            : "This block was removed while you were editing. Saving adds your text at the end."}
        </p>
      )}
      <SourceBox
        initial={draft.markdown}
        onChange={(markdown) => setDraft(draftOf(markdown))}
        // A shortcut is pressed without looking, so it does not write over another person's change.
        onSave={() => isOvertaken || run(save)}
        onCancel={onDone}
      />
      <Problem error={error} />
      <div class="actions end">
        <span class="grow muted small">Ctrl+Enter saves. Saving nothing deletes the block.</span>
        <Button onClick={onDone}>Cancel</Button>
        <Button tone="primary" disabled={busy} onClick={() => run(save)}>
          {isOvertaken ? "Save anyway" : "Save"}
        </Button>
      </div>
    </section>
  );
}

/** One key for one text, so that saving again after a lost reply cannot write it twice. */
function draftOf(markdown: string): { markdown: string; idempotency_key: string } {
  return { markdown, idempotency_key: `hand:${crypto.getRandomValues(new Uint32Array(4)).join("-")}` };
}
