// Starts Claude Code: a new session, or an ended one again.

import "./acting.css";
import type { SessionNewResult, SessionSummary } from "ccmsg-client";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { useAction, useLoad } from "../broker/hooks";
import { instances, isMesh, machineName, machineParam } from "../broker/mesh";
import { endedSessions, sessionLink, sessions } from "../sessions/roster";
import { route } from "../shell/route";
import { Button } from "../ui/buttons";
import { Dialog } from "../ui/Dialog";
import { clearSent, draft, setDraft } from "../ui/drafts";
import { submitted } from "../ui/keys";
import { Loading, Problem } from "../ui/states";
import { type Attempt, once } from "./attempt";
import { messageDraftKey } from "./Composer";
import { Started, TrustQuestion } from "./Started";
import { TextBox } from "./TextBox";

const SUGGESTED_FOLDERS = 20;

export function StartDialog({ resumed, onClose }: { resumed?: SessionSummary; onClose(): void }): VNode {
  const [instance, setInstance] = useState(
    resumed?.instance ?? route.peek().params.on ?? broker.hello.peek()?.instance ?? "",
  );
  const [cwd, setCwd] = useState(resumed?.cwd ?? "");
  const [home, setHome] = useState<string>();
  const [result, setResult] = useState<SessionNewResult>();
  const [attempt] = useState<Attempt>({});
  const { run, busy, error } = useAction();
  const to_instance = machineParam(instance);
  const draftKey = resumed ? messageDraftKey(resumed) : "first message";
  const prompt = draft(draftKey);

  async function start(trusted_folder?: string): Promise<void> {
    const shared = { to_instance, trusted_folder, prompt: prompt.trim() ? prompt : undefined };
    const answer = await once(attempt, (idempotency_key) =>
      resumed
        ? broker.call("session_resume", {
            ...shared,
            sid: resumed.sid,
            cwd: cwd || undefined,
            idempotency_key,
          })
        : broker.call("session_new", { ...shared, cwd, config_home: home, idempotency_key }),
    );
    const { state, sid, delivery, prompt_problem } = answer.start;
    if (delivery) clearSent(draftKey, prompt);
    if (state !== "running" || prompt_problem) return setResult(answer);
    onClose();
    location.assign(sessionLink({ sid, instance: answer.instance }));
  }

  function chooseMachine(id: string): void {
    setInstance(id);
    setHome(undefined);
  }

  const title = resumed ? "Resume the session" : "New session";
  const progress = busy ? <Loading what="Starting Claude Code" /> : <Problem error={error} />;
  if (result) {
    const { start: outcome } = result;
    return (
      <Dialog title={title} onClose={onClose}>
        {outcome.state === "needs_trust" ? (
          <TrustQuestion
            folder={outcome.cwd}
            busy={busy}
            onRefuse={onClose}
            onTrust={() => run(() => start(outcome.cwd))}
          />
        ) : (
          <Started result={result} onLeave={onClose} />
        )}
        {progress}
      </Dialog>
    );
  }
  return (
    <Dialog title={title} onClose={onClose}>
      <form
        class="stack"
        onSubmit={submitted(() => run(start))}
        // Another request is no repeat of the last.
        onInput={() => Object.assign(attempt, { key: undefined })}
      >
        {!resumed && <MachineField instance={instance} onChange={chooseMachine} />}
        <FolderField instance={instance} cwd={cwd} onInput={setCwd} />
        {!resumed && <HomeField to_instance={to_instance} onChange={setHome} key={instance} />}
        <TextBox
          label="First message (optional)"
          value={prompt}
          onInput={(text) => setDraft(draftKey, text)}
        />
        <p class="muted small">It runs in a tmux session of its own, and goes on when the broker stops.</p>
        {progress}
        <div class="actions end">
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" tone="primary" disabled={busy}>
            {resumed ? "Resume" : "Start"}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}

function MachineField({
  instance,
  onChange,
}: {
  instance: string;
  onChange(id: string): void;
}): VNode | null {
  if (!isMesh.value) return null;
  return (
    <label class="field">
      Machine
      <select value={instance} onChange={(event) => onChange(event.currentTarget.value)}>
        {instances.value.map(({ id, reachable }) => (
          <option key={id} value={id} disabled={!reachable}>
            {machineName(id)}
          </option>
        ))}
      </select>
    </label>
  );
}

function FolderField({
  instance,
  cwd,
  onInput,
}: {
  instance: string;
  cwd: string;
  onInput(cwd: string): void;
}): VNode {
  const known = [...(sessions.value ?? []), ...(endedSessions.value ?? [])];
  const folders = new Set(
    known.filter((session) => session.instance === instance).map((session) => session.cwd),
  );
  return (
    <label class="field">
      Folder
      <input
        required
        list="folders"
        placeholder="~/code/project"
        autocapitalize="off"
        spellcheck={false}
        value={cwd}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <datalist id="folders">
        {[...folders].slice(0, SUGGESTED_FOLDERS).map((folder) => (
          <option key={folder} value={folder} />
        ))}
      </datalist>
    </label>
  );
}

function HomeField({
  to_instance,
  onChange,
}: {
  to_instance?: string;
  onChange(home: string): void;
}): VNode | null {
  const homes = useLoad(() => broker.call("instance_ping", { to_instance }), []).value?.config_dirs ?? [];
  if (homes.length < 2) return null;
  return (
    <label class="field">
      Config home
      <select onChange={(event) => onChange(event.currentTarget.value)}>
        {homes.map((home) => (
          <option key={home}>{home}</option>
        ))}
      </select>
    </label>
  );
}
