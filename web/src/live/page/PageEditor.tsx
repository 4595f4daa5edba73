import { Play } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { useLoad } from "../../broker/hooks";
import type { Picked } from "../../frame/messages";
import { linkHere } from "../../shell/route";
import { Button } from "../../ui/buttons";
import { plural } from "../../ui/format";
import { Loading, Problem } from "../../ui/states";
import { type EditorProps, isUndecided, revisionOf, turnsOf } from "../workspace";
import { linkedPage } from "./addresses";
import { Frame } from "./Frame";
import { inlinePage } from "./inline";
import { Tweaking } from "./Tweaking";

export function PageEditor(editor: EditorProps): VNode {
  const { workspace, file } = editor;
  const [runScripts, setRunScripts] = useState(false);

  // Which styles and scripts to watch is known only once the page has been read.
  const sources = useRef<string[]>([]);
  const revisions = [
    file.revision,
    ...sources.current.map((path) => revisionOf(workspace.live, path)),
  ].join();
  const { value: page, error } = useLoad(async () => {
    const inlined = await inlinePage(workspace.target, file.path, file.content ?? "");
    return { ...inlined, revision: file.revision };
  }, [revisions]);
  sources.current = page?.sources ?? [];

  function follow(link: Picked): void {
    // A script could otherwise put another page's Accept under the pointer.
    if (runScripts && turnsOf(workspace.live).some(isUndecided)) return;
    const path = linkedPage(file.path, link);
    if (path) location.assign(linkHere({ path }));
  }

  if (!page) return error ? <Problem error={error} /> : <Loading what="Preparing the page" />;
  const tools = (
    <>
      {page.missing.length > 0 && (
        <span class="badge" title={page.missing.join("\n")}>
          {plural(page.missing.length, "remote or missing file")} left out
        </span>
      )}
      {page.hasScripts && (
        <Button icon={Play} aria-pressed={runScripts} onClick={() => setRunScripts(!runScripts)}>
          Run scripts
        </Button>
      )}
    </>
  );
  return (
    <Tweaking
      {...editor}
      shownRevision={page.revision}
      revisions={revisions}
      tools={tools}
      frame={(state, onPick) => (
        <Frame
          key={String(runScripts)}
          title={`Preview of ${file.path}`}
          page={{ html: page.html, runScripts }}
          state={state}
          onPick={onPick}
          onLink={follow}
        />
      )}
    />
  );
}
