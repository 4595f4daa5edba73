import { Undo2 } from "lucide-preact";
import { h, type VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { useAction, useLoad } from "../broker/hooks";
import type { LiveAuthor, LiveEdit, LiveHistoryResult } from "../protocol/types";
import { Diff } from "../text/Diff";
import { Button } from "../ui/buttons";
import { Loading, Problem } from "../ui/states";
import { Ago } from "../ui/time";
import type { EditorProps } from "./workspace";

export function History(props: EditorProps): VNode {
  return (
    <aside class="history stack" aria-label="History">
      <h2 class="section-title">History of {props.file.path}</h2>
      <Page {...props} />
    </aside>
  );
}

/** One page of edits and, on request, the next. */
function Page({ workspace, file, before }: EditorProps & { before?: string }): VNode {
  const [older, setOlder] = useState(false);
  const { value, error } = useLoad<LiveHistoryResult>(
    () => broker.call("live_history", { ...workspace.target, path: file.path, before, limit: 20 }),
    [file.revision, before],
  );
  if (!value) return error ? <Problem error={error} /> : <Loading what="Loading history" />;
  return (
    <>
      {value.edits.length === 0 && (
        <p class="muted">No edits yet. Those made outside ccmsg are not listed.</p>
      )}
      {value.edits.map((edit) => (
        <Edit key={edit.edit_id} workspace={workspace} edit={edit} />
      ))}
      {value.more && !older && <Button onClick={() => setOlder(true)}>Show older</Button>}
      {value.more && older && <Page workspace={workspace} file={file} before={value.edits.at(-1)?.edit_id} />}
    </>
  );
}

function Edit({ workspace, edit }: { workspace: EditorProps["workspace"]; edit: LiveEdit }): VNode {
  const { run, busy, error } = useAction();
  const revert = (): Promise<unknown> =>
    broker.call("live_revert", { ...workspace.target, edit_id: edit.edit_id });
  return (
    <article class="card edit stack">
      <header>
        <div class="grow">
          <strong>{describe(edit)}</strong>
          <p class="muted small">
            <Ago at={edit.at} /> · revision {edit.revision}
          </p>
        </div>
        {edit.reverted_by ? (
          <span class="badge">reverted</span>
        ) : (
          <Button icon={Undo2} disabled={busy} onClick={() => run(revert)}>
            Revert
          </Button>
        )}
      </header>
      {edit.instruction && <p class="muted">Asked: {edit.instruction}</p>}
      {edit.changes.map((change) => h(Diff, change))}
      {edit.truncated && <p class="muted small">The change is longer than this.</p>}
      <Problem error={error} />
    </article>
  );
}

function describe({ kind, by, proposed_by, variant_label }: LiveEdit): string {
  if (kind === "revert") return `${nameOf(by)} reverted an edit`;
  if (kind === "direct") return `${nameOf(by)} edited ${by.role === "user" ? "by hand" : "directly"}`;
  return `${nameOf(by)} accepted “${variant_label}”${proposed_by ? ` from ${nameOf(proposed_by)}` : ""}`;
}

function nameOf({ role, agent_name, token, sid }: LiveAuthor): string {
  return role === "user" ? "You" : agent_name || token || `agent ${sid?.slice(0, 8) ?? ""}`;
}
