import type { LiveSnapshotResult } from "ccmsg-client";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { broker, Failure } from "../broker/broker";
import { type Loaded, useLoad } from "../broker/hooks";
import { Code, languageOf } from "../text/Code";
import { Loading, Problem } from "../ui/states";
import { Drafts, isTouched } from "./drafts";
import { MarkdownEditor } from "./markdown/MarkdownEditor";
import { PageEditor } from "./page/PageEditor";
import { OtherRequests } from "./turn/OtherRequests";
import { Unsent } from "./Unsent";
import { revisionOf, type Workspace } from "./workspace";

export function OpenFile({ workspace, path }: { workspace: Workspace; path: string }): VNode {
  const { value, error } = useSnapshot(workspace, path);
  const realPath = value?.path ?? path;
  const drafts = useMemo(() => new Drafts(workspace.target, realPath), [realPath]);
  useEffect(() => () => drafts.closeUntouched(), [drafts]);
  // A file that is gone must not look as if it could still be edited.
  const isGone = error instanceof Failure && error.code === "not_found";
  const file = isGone ? undefined : value;
  return (
    <>
      <Problem error={error} />
      <OtherRequests
        workspace={workspace}
        shown={file?.path ?? (error ? undefined : path)}
        missing={isGone ? path : undefined}
      />
      {!file && !error && <Loading what="Opening the file" />}
      {!file &&
        error &&
        drafts.all.filter(isTouched).map((draft) => <Unsent key={draft.id} drafts={drafts} draft={draft} />)}
      {file?.format === "markdown" && <MarkdownEditor workspace={workspace} file={file} drafts={drafts} />}
      {file?.format === "html" && <PageEditor workspace={workspace} file={file} drafts={drafts} />}
      {file?.format === "text" && <Code numbered text={file.content ?? ""} language={languageOf(path)} />}
    </>
  );
}

/** Reads the file again whenever the broker has seen a later revision than the one that was read. */
function useSnapshot({ target, live }: Workspace, path: string): Loaded<LiveSnapshotResult> {
  const [wanted, setWanted] = useState<number>();
  const loaded = useLoad(() => broker.call("live_snapshot", { ...target, path }), [wanted]);
  const { value, error } = loaded;
  // A symlink is watched under its target's name, which the first read tells.
  const latest = revisionOf(live, value?.path ?? path);
  const isBehind = value ? (latest ?? 0) > value.revision : error !== undefined;
  useEffect(() => {
    if (isBehind) setWanted(latest);
  }, [isBehind, latest]);
  return loaded;
}
