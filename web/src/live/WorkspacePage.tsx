import { ArrowLeft, FileText, History as HistoryIcon } from "lucide-preact";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { broker } from "../broker/broker";
import { useLoad, useTopic } from "../broker/hooks";
import { useTitle } from "../shell/attention";
import { linkHere, route, setParams } from "../shell/route";
import { Code, languageOf } from "../text/Code";
import { Button } from "../ui/buttons";
import { Empty, Loading, Problem } from "../ui/states";
import { FileList } from "./FileList";
import { History } from "./History";
import { MarkdownEditor } from "./markdown/MarkdownEditor";
import { Presence } from "./Presence";
import { PageEditor } from "./page/PageEditor";
import { revisionOf, type Workspace } from "./workspace";

export function WorkspacePage({ name, dir }: { name: string; dir?: string }): VNode {
  const { on, path, history } = route.value.params;
  const target = { workspace: name, to_instance: on };
  const { value: live, error } = useTopic("live", name, target);
  useTitle(path ?? name);
  if (!live)
    return (
      <div class="page">{error ? <Problem error={error} /> : <Loading what="Opening the workspace" />}</div>
    );
  const workspace = { target, live };
  return (
    <div class={`workspace ${path ? "shows-file" : ""}`}>
      <header class="workspace-head">
        {path && (
          <a
            class="button quiet icon narrow-only"
            href={linkHere({ path: undefined })}
            aria-label="All files"
          >
            <ArrowLeft />
          </a>
        )}
        <h1 class="grow clip">
          {path
            ? [
                <span key="name" class="muted wide-only">
                  {name} /{" "}
                </span>,
                path,
              ]
            : name}
        </h1>
        <Presence workspace={workspace} dir={dir} />
        {path && (
          <Button
            icon={HistoryIcon}
            aria-pressed={Boolean(history)}
            onClick={() => setParams({ history: history ? undefined : "1" })}
          >
            History
          </Button>
        )}
      </header>
      <FileList workspace={workspace} />
      {path ? (
        <OpenFile key={path} workspace={workspace} path={path} />
      ) : (
        <div class="editor">
          <Empty icon={FileText} title="Choose a file">
            <p>Select a block of Markdown, or pick a part of a page, and ask the agent for variants.</p>
          </Empty>
        </div>
      )}
    </div>
  );
}

function OpenFile({ workspace, path }: { workspace: Workspace; path: string }): VNode {
  const { target, live } = workspace;
  // A symlink is watched under its target's name, which the first read tells.
  const realPath = useRef(path);
  const { value: file, error } = useLoad(
    () => broker.call("live_snapshot", { ...target, path }),
    [revisionOf(live, realPath.current)],
  );
  realPath.current = file?.path ?? path;
  return (
    <>
      <div class="editor">
        <Problem error={error} />
        {!file && !error && <Loading what="Opening the file" />}
        {file?.format === "markdown" && <MarkdownEditor workspace={workspace} file={file} />}
        {file?.format === "html" && <PageEditor workspace={workspace} file={file} />}
        {file?.format === "text" && <Code numbered text={file.content ?? ""} language={languageOf(path)} />}
      </div>
      {file && route.value.params.history && <History workspace={workspace} file={file} />}
    </>
  );
}
