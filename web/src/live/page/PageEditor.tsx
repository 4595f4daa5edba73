import "./page.css";
import { Crosshair, Play } from "lucide-preact";
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import type { Picked } from "../../frame/messages";
import type { LiveElement } from "../../protocol/types";
import { linkHere } from "../../shell/route";
import { Button } from "../../ui/buttons";
import { plural } from "../../ui/format";
import { useKeys } from "../../ui/keys";
import { Loading, Problem } from "../../ui/states";
import { isTouched } from "../drafts";
import { useFocusKeeper } from "../focus";
import { Instruction } from "../turn/Instruction";
import { useTurns } from "../turn/useTurns";
import { Unsent } from "../Unsent";
import { type EditorProps, isStale, isUndecided, revisionOf, strayDrafts, turnsOf } from "../workspace";
import { linkedPage } from "./addresses";
import { ElementTurn } from "./ElementTurn";
import { Frame } from "./Frame";
import { inlinePage } from "./inline";

/** An element is known by its place in the page, so a pick holds for the revision that it was made in. */
export function PageEditor(editor: EditorProps): VNode {
  const { workspace, file, drafts } = editor;
  const [tweaking, setTweaking] = useState(false);
  const [runScripts, setRunScripts] = useState(false);
  const turns = useTurns(editor);
  const turn = turns.at(-1);
  const isDeciding = turn !== undefined && isUndecided(turn) && !isStale(turn, file);

  // Which styles and scripts to watch is known only once the page has been read.
  const sources = useRef<string[]>([]);
  const revisions = [
    file.revision,
    ...sources.current.map((path) => revisionOf(workspace.live, path)),
  ].join();
  const { value: page, error } = useLoad(
    async () => ({
      ...(await inlinePage(workspace.target, file.path, file.content ?? "")),
      revision: file.revision,
    }),
    [revisions],
  );
  sources.current = page?.sources ?? [];

  const note = drafts.all.find(({ kind }) => kind === "note");
  const picked = note?.picked?.revision === file.revision ? note.picked.element : undefined;
  const picking = note ? !picked : tweaking && !isDeciding;
  const isPreviewing = isDeciding && !note && turn.request.base_revision === page?.revision;

  function pick(element: Picked): void {
    const chosen = { element, revision: page?.revision ?? 0 };
    if (!element.tag) stopTweaking();
    else if (note) drafts.change(note.id, { picked: chosen });
    else drafts.open({ kind: "note", text: "", picked: chosen });
  }
  function stopTweaking(): void {
    setTweaking(false);
    if (note && !isTouched(note)) drafts.close(note.id);
    toolbarButton()?.focus();
  }
  const toggleTweaking = (): void => (tweaking ? stopTweaking() : setTweaking(true));
  useKeys({ t: toggleTweaking, Escape: tweaking ? stopTweaking : undefined });

  const root = useRef<HTMLDivElement>(null);
  const toolbarButton = (): HTMLElement | null | undefined =>
    root.current?.querySelector(".page-tools button");
  useFocusKeeper(root, () => root.current?.querySelector<HTMLElement>(".turn") ?? toolbarButton());

  function follow(link: Picked): void {
    // A script could otherwise put another page's Accept under the pointer.
    if (runScripts && turnsOf(workspace.live).some(isUndecided)) return;
    const path = linkedPage(file.path, link);
    if (path) location.assign(linkHere({ path }));
  }
  async function ask(element: LiveElement | undefined, instruction: string): Promise<void> {
    const aim = { path: file.path, base_revision: file.revision, element };
    await broker.call("live_request", { ...workspace.target, kind: "web.tweak", instruction, ...aim });
    setTweaking(false);
  }
  async function askAgain(instruction: string): Promise<void> {
    if (turn?.request.base_revision === file.revision) await ask(turn.request.element, instruction);
    else if (note) drafts.change(note.id, { text: `${instruction}\n${note.text}`.trim() });
    else drafts.open({ kind: "note", text: instruction });
  }

  return (
    <div ref={root} class="page-editor">
      <div class="page-tools">
        <Button icon={Crosshair} aria-pressed={tweaking} disabled={isDeciding} onClick={toggleTweaking}>
          Tweak
        </Button>
        <span class="grow muted small">
          {picking && "Click a part of the page, or choose it with ↑ ↓ and Enter."}
        </span>
        {page && page.missing.length > 0 && (
          <span class="badge" title={page.missing.join("\n")}>
            {plural(page.missing.length, "remote or missing file")} left out
          </span>
        )}
        {page?.hasScripts && (
          <Button icon={Play} aria-pressed={runScripts} onClick={() => setRunScripts(!runScripts)}>
            Run scripts
          </Button>
        )}
      </div>
      {!page && (error ? <Problem error={error} /> : <Loading what="Preparing the page" />)}
      {page && (
        <Frame
          key={String(runScripts)}
          title={`Preview of ${file.path}`}
          page={{ html: page.html, runScripts }}
          state={{
            picking,
            target: isPreviewing ? turn.request.element : picked,
            ops: (isPreviewing && turn.variant?.dom_preview_ops) || [],
          }}
          onPick={pick}
          onLink={follow}
        />
      )}
      {/* Outside the frame and in a place of its own, so that the page cannot move or cover a button. */}
      <div class="dock stack">
        {note && (
          <section class="card turn stack" aria-label="Note">
            {picked ? (
              <p class="fact">
                <code class="clip">{picked.selector}</code>
                <span class="muted clip grow">{picked.text}</span>
                <Button tone="quiet" onClick={() => drafts.change(note.id, { picked: undefined })}>
                  Pick another
                </Button>
              </p>
            ) : (
              <p class="notice warn" role="alert">
                {note.picked && "The page has changed since you picked. "}Pick the element that this is about.
              </p>
            )}
            <Instruction
              label="What should change?"
              attached={workspace.live.attached}
              drafts={drafts}
              draft={note}
              onSend={picked && ((instruction) => ask(picked, instruction))}
            />
          </section>
        )}
        {turn && (!note || isUndecided(turn)) && (
          <ElementTurn
            key={turn.preview.preview_id}
            {...editor}
            turn={turn}
            revisions={revisions}
            askAgain={askAgain}
          />
        )}
        {strayDrafts(drafts, turns.slice(-1)).map((draft) => (
          <Unsent key={draft.id} drafts={drafts} draft={draft} />
        ))}
      </div>
    </div>
  );
}
