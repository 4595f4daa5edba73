import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "../../broker/hooks";
import { Button } from "../../ui/buttons";
import { submitted, takeFocus } from "../../ui/keys";
import { Problem } from "../../ui/states";

interface Props {
  label: string;
  attached: boolean;
  onSend(instruction: string): Promise<unknown>;
  onCancel(): void;
}

/** Where a person says what they want from the agent. */
export function Instruction({ label, attached, onSend, onCancel }: Props): VNode {
  const [text, setText] = useState("");
  const { run, busy, error } = useAction();
  const send = submitted(() => text.trim() && run(() => onSend(text.trim())));
  function pressed(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (event.key === "Escape") onCancel();
    if (event.key === "Enter" && !event.shiftKey) send(event);
  }
  return (
    <form class="stack" onSubmit={send}>
      <textarea
        ref={takeFocus}
        rows={2}
        maxLength={16384}
        aria-label={label}
        placeholder={label}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={pressed}
      />
      <Problem error={error && explained(error)} />
      <div class="actions end">
        <span class="grow muted small">
          {attached
            ? "Nothing is written until you accept."
            : "No agent is attached. The request will wait for one."}
        </span>
        <Button onClick={onCancel}>Cancel</Button>
        <Button type="submit" tone="primary" disabled={busy || !text.trim()}>
          Send
        </Button>
      </div>
    </form>
  );
}

function explained(error: Error & { code?: string }): Error {
  if (error.code === "stale_revision")
    return new Error("The file has just changed. Look it over and send again.");
  if (error.code !== "outstanding_request") return error;
  return new Error("The agent has another request in this workspace. Wait for its answer, or cancel it.");
}
