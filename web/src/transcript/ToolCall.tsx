import {
  Bot,
  FilePen,
  FileText,
  Globe,
  ListChecks,
  type LucideIcon,
  Search,
  Terminal,
  Wrench,
} from "lucide-preact";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { linkHere } from "../shell/route";
import { type Hunk, Hunks, hunksOf } from "../text/Diff";
import { baseName } from "../ui/format";
import { Spinner } from "../ui/states";
import type { Call, Result } from "./entries";
import { Fold, Images, Output } from "./Fold";
import { fields, list, string } from "./json";

const ICONS: [tools: RegExp, icon: LucideIcon][] = [
  [/^(Bash|Monitor)/, Terminal],
  [/^(\w*Edit|Write)$/, FilePen],
  [/^Read$/, FileText],
  [/^(Grep|Glob)$/, Search],
  [/^Web/, Globe],
  [/^(Agent|Task|Workflow|SendMessage)$/, Bot],
  [/^(Task|Todo)/, ListChecks],
];
/** The input that says most about a call is the first of these that it has. */
const TELLING_INPUTS = [
  "subject",
  "description",
  "command",
  "pattern",
  "query",
  "url",
  "to",
  "path",
  "skill",
  "status",
  "task_id",
];
/** A diff no longer than this is shown without being asked for. */
const SHORT_DIFF_LINES = 16;

export function ToolCall({
  call,
  result,
  pending,
}: {
  call: Call;
  result?: Result;
  pending: boolean;
}): VNode {
  const { tool, input } = call;
  const hunks = useMemo(() => (result?.hunks.length ? result.hunks : proposedEdit(call)), [call, result]);
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const signed = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
  const path = string(input.file_path) || string(input.notebook_path);
  const gist =
    path.split("/").slice(-3).join("/") || TELLING_INPUTS.map((name) => string(input[name])).find(Boolean);
  const summary = (
    <>
      <strong>{tool}</strong>
      <span class="muted clip">{gist?.slice(0, 200)}</span>
      {lines.length > 0 && (
        <span class="line-counts">
          <span class="added">+{signed("+")}</span> <span class="removed">−{signed("-")}</span>
        </span>
      )}
      {result?.failed && <span class="badge error">failed</span>}
      {!result && (pending ? <Spinner /> : <span class="badge">no result</span>)}
    </>
  );
  const icon = ICONS.find(([tools]) => tools.test(tool))?.[1] ?? Wrench;
  return (
    <Fold icon={icon} summary={summary} startsOpen={lines.length > 0 && lines.length <= SHORT_DIFF_LINES}>
      {lines.length > 0 ? <Hunks hunks={hunks} /> : <Input call={call} />}
      {result?.text && (result.failed || lines.length === 0) && <Output text={result.text} />}
      <Images sources={result?.images ?? []} />
      {path && (
        <a href={linkHere({ file: path })} title={path}>
          Open {baseName(path)}
        </a>
      )}
      {result?.agentId && (
        <a href={linkHere({ agent: result.agentId, run: undefined, at: undefined })}>
          Open the agent's transcript
        </a>
      )}
    </Fold>
  );
}

function Input({ call: { input } }: { call: Call }): VNode {
  const command = string(input.command);
  if (command) return <Output text={command} language="bash" />;
  // Prompts, plans and scripts are far easier to read without JSON's escapes.
  const named = Object.entries(input).map(
    ([name, value]) => `${name}: ${string(value) || JSON.stringify(value, null, 2)}`,
  );
  return <Output text={named.join("\n") || "No input"} />;
}

/** An edit as the call asked for it, for when no result says how it was applied. */
function proposedEdit({ tool, input }: Call): Hunk[] {
  const edits: Record<string, unknown[]> = {
    Edit: [input],
    MultiEdit: list(input.edits),
    Write: [{ new_string: input.content }],
    NotebookEdit: [{ new_string: input.new_source }],
  };
  return list(edits[tool])
    .map(fields)
    .flatMap((edit) => hunksOf(string(edit.old_string), string(edit.new_string)))
    .map(({ lines }) => ({ lines }));
}
