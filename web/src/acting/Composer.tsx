import "./acting.css";
import type { SessionSummary } from "ccmsg-client";
import { ArrowUp, Square } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { maySendCommands } from "../broker/allowed";
import { broker } from "../broker/broker";
import { useAction } from "../broker/hooks";
import { lastingId } from "../sessions/roster";
import { Button } from "../ui/buttons";
import { clearSent, draft, setDraft } from "../ui/drafts";
import { submitted, useKeys } from "../ui/keys";
import { Problem, Spinner } from "../ui/states";
import { type Attempt, once } from "./attempt";
import { isInTouch, targetOf } from "./reach";
import { TextBox } from "./TextBox";

export function messageDraftKey(session: SessionSummary): string {
  return `message ${lastingId(session)}`;
}

interface Props {
  session: SessionSummary;
  onSend(): void;
  onLeave(): void;
}

export function Composer({ session, onSend, onLeave }: Props): VNode {
  const key = messageDraftKey(session);
  const text = draft(key);
  const attempt = storedAttempt(`${key} attempt`);
  const box = useRef<HTMLTextAreaElement>(null);
  const sending = useAction();
  const [asCommand, setAsCommand] = useState(false);
  const [cameAsPeer, setCameAsPeer] = useState(false);
  const isTyped = session.tmux !== undefined;
  const mayBeCommand = isTyped && maySendCommands() && /^[/!]/.test(text);
  const canSend = text.trim() !== "" && isInTouch(session) && !sending.busy;
  useKeys({ c: () => box.current?.focus() });

  function edit(changed: string): void {
    setDraft(key, changed);
    attempt.key = undefined;
    if (!/^[/!]/.test(changed)) setAsCommand(false);
  }

  async function send(): Promise<void> {
    onSend();
    const args = { ...targetOf(session), text, as_command: mayBeCommand && asCommand };
    const { delivery } = await once(attempt, (idempotency_key) =>
      broker.call("session_send", { ...args, idempotency_key }),
    );
    clearSent(key, text);
    setAsCommand(false);
    setCameAsPeer(delivery.route === "inbox");
  }

  const submit = (): unknown => canSend && sending.run(send);
  return (
    <form class="composer" aria-label="Write to the session" onSubmit={submitted(submit)}>
      <Problem error={sending.error} />
      {mayBeCommand && (
        <label class="choice">
          <input type="checkbox" checked={asCommand} onChange={() => setAsCommand(!asCommand)} />
          {text.startsWith("!") ? "Run it in the shell" : "Run it as a command"}
        </label>
      )}
      <div class="composer-line">
        <TextBox
          label="Message"
          value={text}
          boxRef={box}
          onInput={edit}
          onEnter={submit}
          onEscape={onLeave}
        />
        {isTyped && (session.state === "busy" || session.state === "waiting") && (
          <Interrupt session={session} />
        )}
        <button
          type="submit"
          class="button primary icon"
          aria-label="Send"
          title="Send"
          aria-disabled={!canSend}
          // The field keeps the focus, and a phone its keyboard.
          onMouseDown={(event) => event.preventDefault()}
        >
          {sending.busy ? <Spinner /> : <ArrowUp />}
        </button>
      </div>
      {(!isTyped || cameAsPeer) && (
        <p class="muted small">
          {isTyped ? "That arrived" : "Outside tmux, this arrives"} as a peer's message. Claude is told that
          it is not from you.
        </p>
      )}
    </form>
  );
}

function Interrupt({ session }: { session: SessionSummary }): VNode {
  const { run, busy, error } = useAction();
  const interrupt = (): Promise<unknown> => broker.call("session_interrupt", targetOf(session));
  return (
    <>
      <Button icon={Square} disabled={busy || !isInTouch(session)} onClick={() => run(interrupt)}>
        Stop
      </Button>
      <Problem error={error} />
    </>
  );
}

/** Kept beside the draft, since that outlasts a reload and would be sent again after one. */
function storedAttempt(name: string): Attempt {
  return {
    get key() {
      return draft(name) || undefined;
    },
    set key(key) {
      setDraft(name, key ?? "");
    },
  };
}
