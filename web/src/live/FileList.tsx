import { FileCode, FileText, RefreshCw } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { useLoad } from "../broker/hooks";
import { linkHere, route } from "../shell/route";
import { IconButton } from "../ui/buttons";
import { Loading, Problem } from "../ui/states";
import { isUndecided, turnsOn, type Workspace } from "./workspace";

const LISTED_FILES = 300;

export function FileList({ workspace: { target, live } }: { workspace: Workspace }): VNode {
  const [filter, setFilter] = useState("");
  const [refreshes, setRefreshes] = useState(0);
  // An accepted patch may have made new files.
  const lastEdit = live.requests.findLast((request) => request.edit_id)?.edit_id;
  const { value, error } = useLoad(() => broker.call("live_files", target), [refreshes, lastEdit]);
  const files = value?.files.filter(({ path }) => path.toLowerCase().includes(filter.toLowerCase()));
  return (
    <nav class="file-list" aria-label="Files">
      <div class="file-filter">
        <input
          type="search"
          aria-label="Filter files"
          placeholder="Filter files"
          value={filter}
          onInput={(event) => setFilter(event.currentTarget.value)}
        />
        <IconButton icon={RefreshCw} label="Look for new files" onClick={() => setRefreshes(refreshes + 1)} />
      </div>
      <Problem error={error} />
      {!value && !error && <Loading what="Listing files" />}
      {files?.length === 0 && <p class="item muted">No Markdown or HTML files</p>}
      {files?.slice(0, LISTED_FILES).map(({ path, format }) => (
        <a
          key={path}
          class="item"
          href={linkHere({ path })}
          aria-current={path === route.value.params.path ? "page" : undefined}
        >
          {format === "html" ? <FileCode /> : <FileText />}
          <span class="grow clip" title={path}>
            {path}
          </span>
          {turnsOn(live, path).some(isUndecided) && <span class="badge busy">open</span>}
        </a>
      ))}
      {files && (value?.truncated || files.length > LISTED_FILES) && (
        <p class="item muted small">Not all files are listed.</p>
      )}
    </nav>
  );
}
