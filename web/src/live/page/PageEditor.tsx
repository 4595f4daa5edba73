import "./page.css";
import { Crosshair, Play } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import type { LiveElement } from "../../protocol/types";
import { Button } from "../../ui/buttons";
import { plural } from "../../ui/format";
import { useKeys } from "../../ui/keys";
import { Loading, Problem } from "../../ui/states";
import { Instruction } from "../turn/Instruction";
import { useTurns } from "../turn/useTurns";
import { type EditorProps, isUndecided, revisionOf } from "../workspace";
import { ElementTurn } from "./ElementTurn";
import { Frame } from "./Frame";
import { inlinePage } from "./inline";

export function PageEditor(props: EditorProps): VNode {
  const { workspace, file } = props;
  const [tweaking, setTweaking] = useState(false);
  const [runScripts, setRunScripts] = useState(false);
  const [picked, setPicked] = useState<LiveElement>();
  const turn = useTurns(props).at(-1);
  const isDeciding = turn !== undefined && isUndecided(turn);

  // Which styles and scripts to watch is known only once the page has been read.
  const sources = useRef<string[]>([]);
  const revisions = [
    file.revision,
    ...sources.current.map((path) => revisionOf(workspace.live, path)),
  ].join();
  const { value: page, error } = useLoad(
    () => inlinePage(workspace.target, file.path, file.content ?? ""),
    [revisions],
  );
  sources.current = page?.sources ?? [];

  const target = picked ?? (isDeciding ? turn.request.element : undefined);
  const lastTarget = useRef(target);
  lastTarget.current = target ?? lastTarget.current;
  const picking = tweaking && !picked && !isDeciding;

  function toggleTweaking(): void {
    setTweaking(!tweaking);
    setPicked(undefined);
  }
  useKeys({ t: toggleTweaking, Escape: tweaking ? toggleTweaking : undefined });

  const ask = (element: LiveElement | undefined, instruction: string): Promise<unknown> =>
    broker.call("live_request", {
      ...workspace.target,
      kind: "web.tweak",
      path: file.path,
      element,
      instruction,
    });
  const send = (instruction: string): Promise<void> => ask(picked, instruction).then(toggleTweaking);

  if (!page) return error ? <Problem error={error} /> : <Loading what="Preparing the page" />;
  return (
    <div class="page-editor">
      <div class="page-tools">
        <Button icon={Crosshair} aria-pressed={tweaking} disabled={isDeciding} onClick={toggleTweaking}>
          Tweak
        </Button>
        <span class="grow muted small">
          {picking && "Click a part of the page, or choose it with ↑ ↓ and Enter."}
        </span>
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
      </div>
      <Frame
        key={runScripts + page.html}
        title={`Preview of ${file.path}`}
        page={{ html: page.html, runScripts, reveal: lastTarget.current }}
        state={{ picking, target, ops: turn?.variant?.dom_preview_ops ?? [] }}
        onPick={setPicked}
      />
      {/* Outside the frame and in a place of its own, so that the page cannot move or cover a button. */}
      <div class="dock">
        {picked ? (
          <section class="card turn stack" aria-label="Note">
            <p class="fact">
              <code class="clip">{picked.selector}</code>
              <span class="muted clip">{picked.text}</span>
            </p>
            <Instruction
              label="What should change?"
              attached={workspace.live.attached}
              onSend={send}
              onCancel={() => setPicked(undefined)}
            />
          </section>
        ) : (
          turn && (
            <ElementTurn
              key={turn.preview.preview_id}
              workspace={workspace}
              turn={turn}
              revisions={revisions}
              ask={ask}
            />
          )
        )}
      </div>
    </div>
  );
}
