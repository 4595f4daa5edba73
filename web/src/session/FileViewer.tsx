import type { DirEntry, DirListResult, FileReadResult } from "ccmsg-client";
import { CornerLeftUp, File, Folder } from "lucide-preact";
import type { VNode } from "preact";
import { broker } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import { linkHere, route, setParams } from "../shell/route";
import { Code, languageOf } from "../text/Code";
import { Dialog } from "../ui/Dialog";
import { bytes, plural } from "../ui/format";
import { Loading, Problem } from "../ui/states";
import { Ago } from "../ui/time";
import type { Target } from "./session";

const LISTED_ENTRIES = 2000;

export function FileViewer({ target, file, dir }: { target: Target; file?: string; dir?: string }): VNode {
  const path = file ?? dir ?? "";
  const { value, error } = useLoad(load, []);

  async function load(): Promise<FileReadResult | DirListResult> {
    const args = { ...target, kind: "any" as const, path };
    if (!file) return broker.call("dir_list", args);
    // A link in a reply does not say whether it leads to a file or a folder.
    return broker
      .call("file_read", { ...args, agent_id: route.peek().params.agent })
      .catch((failure) => broker.call("dir_list", args).catch(() => Promise.reject(failure)));
  }

  return (
    <Dialog wide title={path} onClose={() => setParams({ file: undefined, dir: undefined })}>
      <Problem error={error} />
      {!value && !error && <Loading what="Reading" />}
      {value && ("entries" in value ? <Listing listing={value} /> : <Contents file={value} />)}
    </Dialog>
  );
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
        {file.parent && <a href={folderLink(file.parent)}>Its folder</a>}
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

function Listing({ listing }: { listing: DirListResult }): VNode {
  const entries = listing.entries.toSorted((a, b) => Number(isFolder(b)) - Number(isFolder(a)));
  const pathOf = (name: string): string => `${listing.real_path ?? listing.path}/${name}`;
  return (
    <div>
      {listing.parent && (
        <a class="item" href={folderLink(listing.parent)}>
          <CornerLeftUp /> Parent folder
        </a>
      )}
      {entries.slice(0, LISTED_ENTRIES).map((entry) => (
        <a
          key={entry.name}
          class="item"
          href={
            isFolder(entry)
              ? folderLink(pathOf(entry.name))
              : linkHere({ file: pathOf(entry.name), dir: undefined })
          }
        >
          {isFolder(entry) ? <Folder /> : <File />}
          <span class="grow clip">{entry.name}</span>
          {entry.size !== undefined && <span class="muted small">{bytes(entry.size)}</span>}
        </a>
      ))}
      {entries.length === 0 && <p class="notice">This folder is empty.</p>}
      {entries.length > LISTED_ENTRIES && (
        <p class="notice">Only the first {plural(LISTED_ENTRIES, "name")} are listed.</p>
      )}
    </div>
  );
}

function isFolder(entry: DirEntry): boolean {
  return entry.type === "dir" || entry.leads_to_dir === true;
}

function folderLink(dir: string): string {
  return linkHere({ dir, file: undefined });
}
