// What a start can come to, other than a session that is ready.

import type { SessionNewResult } from "ccmsg-client";
import type { VNode } from "preact";
import { sessionLink } from "../sessions/roster";
import { Button, Command } from "../ui/buttons";
import { sentence } from "../ui/format";
import { Machine } from "../ui/Machine";
import { useSteady } from "./useSteady";

interface TrustProps {
  folder: string;
  busy: boolean;
  onTrust(): void;
  onRefuse(): void;
}

export function TrustQuestion({ folder, busy, onTrust, onRefuse }: TrustProps): VNode {
  const { ref, guards, isSettled } = useSteady(folder);
  return (
    <div class="stack" ref={ref} {...guards}>
      <p role="alert">
        <strong>Claude Code asks whether you trust this folder.</strong>
      </p>
      <p class="command">
        <code>{folder}</code>
      </p>
      <p class="muted">
        Claude Code will read, edit and run files there, and the folder's own settings can run code. It
        remembers your answer.
      </p>
      <div class="actions end">
        <Button onClick={onRefuse}>Cancel</Button>
        <Button tone="primary" aria-disabled={!isSettled} disabled={busy} onClick={onTrust}>
          Trust it and start
        </Button>
      </div>
    </div>
  );
}

export function Started({ result, onLeave }: { result: SessionNewResult; onLeave(): void }): VNode {
  const { instance, start } = result;
  return (
    <>
      {start.state === "needs_terminal" && (
        <>
          <p role="alert">
            Claude Code is waiting at something that only its terminal can answer. <Machine id={instance} />
          </p>
          {start.screen && <pre class="screen">{start.screen.trim()}</pre>}
          {start.attach_command && (
            <Command text={start.attach_command} label="Copy the command that leads there" />
          )}
        </>
      )}
      {start.prompt_problem && (
        <p class="notice warn" role="alert">
          Your message did not arrive, and is kept as a draft. {sentence(start.prompt_problem)}
        </p>
      )}
      {start.state === "running" && (
        <a href={sessionLink({ sid: start.sid, instance })} onClick={onLeave}>
          Open the session
        </a>
      )}
    </>
  );
}
