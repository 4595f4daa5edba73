import "./search.css";
import { Search as SearchIcon, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { useTopic } from "../broker/hooks";
import { machineName } from "../broker/mesh";
import { useTitle } from "../shell/attention";
import { route, setParams } from "../shell/route";
import { Button } from "../ui/buttons";
import { bytes, plural } from "../ui/format";
import { takeFocus } from "../ui/keys";
import { Empty, Problem, Spinner } from "../ui/states";
import { Filters, searchArgs } from "./Filters";
import { Hit } from "./Hit";
import { type Search, useSearch } from "./useSearch";

export function SearchPage(): VNode {
  const { params } = route.value;
  const search = useSearch(searchArgs(params));
  const { hits, truncated, unreachable = [] } = search.value ?? {};
  useTitle("Search");

  // Shift+Enter still starts a new line, which is an alternative.
  function leaveForHits(event: KeyboardEvent): void {
    if (event.isComposing || event.shiftKey || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    document.querySelector<HTMLElement>("[data-stop]")?.focus();
  }

  return (
    <div class="page search">
      <search class="stack">
        <div class="query">
          <SearchIcon />
          <textarea
            id="query"
            ref={takeFocus}
            rows={params.q?.split("\n").length ?? 1}
            aria-label="Search conversations"
            placeholder="Search every conversation"
            spellcheck={false}
            value={params.q ?? ""}
            onInput={(event) => setParams({ q: event.currentTarget.value })}
            onKeyDown={leaveForHits}
          />
        </div>
        <Filters />
      </search>
      <Progress search={search} />
      <Problem error={search.error} />
      {unreachable.length > 0 && (
        <p class="notice warn">
          Not searched, because unreachable: {unreachable.map(machineName).join(", ")}
        </p>
      )}
      {hits?.length === 0 && !search.busy && (
        <Empty icon={SearchX} title="Nothing found">
          <p>Search covers what you and Claude said, not tool output. Try fewer words or filters.</p>
        </Empty>
      )}
      <ul class="stack" aria-label="Results" aria-busy={search.busy}>
        {hits?.map((hit) => (
          <Hit key={hit.instance + hit.file} hit={hit} />
        ))}
      </ul>
      {truncated && (
        <Button disabled={search.busy} onClick={search.more}>
          Show more
        </Button>
      )}
    </div>
  );
}

function Progress({ search: { busy, value } }: { search: Search }): VNode {
  const pending = useTopic("search_progress").value?.pending_bytes;
  return (
    <p class="facts" role="status">
      {busy ? (
        <span class="fact">
          <Spinner /> Searching{pending ? `, ${bytes(pending)} to go` : ""}…
        </span>
      ) : (
        value && plural(value.total ?? value.hits.length, "session")
      )}
    </p>
  );
}
