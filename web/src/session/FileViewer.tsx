import { CornerLeftUp, File, Folder } from "lucide-preact";
import type { VNode } from "preact";
import { broker, Failure } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import type { DirListResult, FileReadResult, FileScope, FolderScope } from "../protocol/types";
import { linkHere, setParams } from "../shell/route";
import { Code, languageOf } from "../text/Code";
import { Dialog } from "../ui/Dialog";
import { bytes } from "../ui/format";
import { Loading, Problem } from "../ui/states";
import { Ago } from "../ui/time";
import type { Session } from "./session";

const LISTED_ENTRIES = 2000;

export function FileViewer({ session, file, dir }: { session: Session; file?: string; dir?: string }): VNode {
  const { target, about } = session;
  // A reply may name a line, which is no part of the file's name.
  const named = (file ?? dir ?? "").replace(/(#L[\dL-]+|(:\d+)+)$/, "");
  const path = named.startsWith("/") ? named : about.cwd && `${about.cwd}/${named}`;
  const { value, error } = useLoad<FileReadResult | DirListResult>(
    () => (path ? load(path) : undefined),
    [path],
  );

  async function load(path: string): Promise<FileReadResult | DirListResult> {
    // A session whose folder is gone may still have used files elsewhere.
    const top = await broker.call("dir_list", { ...target, kind: "contained" }).catch(() => undefined);
    return file
      ? inAnyScope<FileScope, FileReadResult>(path, top?.root, ["workspace", "external"], (args) =>
          broker.call("file_read", { ...target, ...args }),
        )
      : inAnyScope<FolderScope, DirListResult>(path, top?.root, ["workspace"], (args) =>
          broker.call("dir_list", { ...target, ...args }),
        );
  }
  return (
    <Dialog wide title={named} onClose={() => setParams({ file: undefined, dir: undefined })}>
      <Problem error={error} />
      {!value && !error && <Loading what="Reading" />}
      {value &&
        ("entries" in value ? <Listing folder={path ?? ""} listing={value} /> : <Contents file={value} />)}
    </Dialog>
  );
}

/** It climbs out and back in, since the path may reach the root by a link that the broker resolves. */
function relativeTo(root: string, path: string): string {
  return "../".repeat(root.split("/").length - 1) + path.slice(1);
}

async function inAnyScope<Scope extends FileScope, Result>(
  path: string,
  root: string | undefined,
  outside: Scope[],
  read: (args: { kind: Scope | "contained"; path: string }) => Promise<Result>,
): Promise<Result> {
  const attempts = [
    ...(root ? [{ kind: "contained" as const, path: relativeTo(root, path) }] : []),
    ...outside.map((kind) => ({ kind, path })),
  ];
  for (const attempt of attempts) {
    try {
      return await read(attempt);
    } catch (error) {
      if (!(error instanceof Failure) || error.code !== "path_forbidden") throw error;
    }
  }
  throw new Error("This lies outside the session's folders, and is not a file that the session used.");
}

function Contents({ file }: { file: FileReadResult }): VNode {
  return (
    <>
      <p class="facts">
        <span class="badge">read-only</span>
        <span>{bytes(file.size)}</span>
        <span>
          Changed <Ago at={file.mtime_at} />
        </span>
        {file.truncated && <strong>Only the start is shown.</strong>}
      </p>
      {file.binary ? (
        <p class="notice">This is not a text file.</p>
      ) : (
        <Code numbered text={file.content} language={languageOf(file.path)} />
      )}
    </>
  );
}

function Listing({ folder, listing }: { folder: string; listing: DirListResult }): VNode {
  const entries = listing.entries.toSorted((a, b) => Number(b.type === "dir") - Number(a.type === "dir"));
  return (
    <div>
      <a class="item" href={linkHere({ dir: folder.replace(/\/[^/]*$/, "") || "/" })}>
        <CornerLeftUp /> Parent folder
      </a>
      {entries.slice(0, LISTED_ENTRIES).map(({ name, type, size }) => (
        <a
          key={name}
          class="item"
          href={linkHere({ [type === "dir" ? "dir" : "file"]: `${folder}/${name}` })}
        >
          {type === "dir" ? <Folder /> : <File />}
          <span class="grow clip">{name}</span>
          {size !== undefined && <span class="muted small">{bytes(size)}</span>}
        </a>
      ))}
      {entries.length > LISTED_ENTRIES && (
        <p class="notice">Only the first {LISTED_ENTRIES} entries are listed.</p>
      )}
    </div>
  );
}
