import { File, Folder } from "lucide-preact";
import type { VNode } from "preact";
import type { Loaded } from "../../broker/hooks";
import type { SessionStatusData } from "../../protocol/types";
import { linkHere } from "../../shell/route";
import { baseName } from "../../ui/format";
import { Loading, Problem } from "../../ui/states";
import type { Session } from "../session";
import { Agents, Teammates } from "./Agents";
import { Background } from "./Background";
import { ContextPlot } from "./ContextPlot";
import { Described, Section } from "./parts";
import { Todos } from "./Todos";
import { Workflows } from "./Workflows";

export interface StatusProps {
  status: SessionStatusData;
  alive: boolean;
}

export function StatusPanel({
  session,
  status: { value, error },
}: {
  session: Session;
  status: Loaded<SessionStatusData>;
}): VNode {
  const { alive, target, about } = session;
  return (
    <aside class="status" aria-label="Status">
      <Problem error={error} />
      {!value && !error && <Loading what="Reading the transcript" />}
      {value && (
        <>
          <ContextPlot target={target} context={value.context} />
          <Todos status={value} alive={alive} />
          <Background status={value} alive={alive} />
          <Teammates status={value} alive={alive} />
          <Workflows status={value} alive={alive} />
          <Agents status={value} alive={alive} />
          <Files status={value} cwd={about.cwd} />
        </>
      )}
    </aside>
  );
}

function Files({ status, cwd }: { status: SessionStatusData; cwd?: string }): VNode {
  const folders = new Set([cwd ?? [], status.workspace_folders.map(({ path }) => path)].flat());
  return (
    <Section title="Files">
      {[...folders].map((dir) => (
        <a key={dir} class="item" href={linkHere({ dir })}>
          <Folder />
          <Described name={baseName(dir)}>{dir === cwd ? "Working folder" : dir}</Described>
        </a>
      ))}
      {status.external_files.map(({ path }) => (
        <a key={path} class="item" href={linkHere({ file: path })}>
          <File />
          <Described name={baseName(path)}>{path}</Described>
        </a>
      ))}
    </Section>
  );
}
