import "./markdown.css";
import { Plus } from "lucide-preact";
import { Lexer } from "marked";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import type { LiveBlock } from "../../protocol/types";
import { Code } from "../../text/Code";
import { Button } from "../../ui/buttons";
import { useKeys } from "../../ui/keys";
import { Instruction } from "../turn/Instruction";
import { useTurns } from "../turn/useTurns";
import type { EditorProps } from "../workspace";
import { Block, Bubble } from "./Block";
import { BlockTurn, isStale } from "./BlockTurn";
import { DocumentSurroundings } from "./DocumentSurroundings";
import { HandEdit } from "./HandEdit";
import { successor } from "./successor";
import { useTextSelection } from "./useTextSelection";

/** What the person is doing, and to which block as it then was. A new block has none. */
interface Doing {
  step: "selected" | "asking" | "editing";
  block?: LiveBlock;
  selection?: string;
}

export function MarkdownEditor(props: EditorProps): VNode {
  const { workspace, file } = props;
  const blocks = file.blocks ?? [];
  const [doing, setDoing] = useState<Doing>();
  const current = doing?.block && successor(blocks, doing.block.ref, doing.block.markdown);
  const turns = useTurns(props).map((turn) => ({
    turn,
    block: successor(blocks, turn.request.block_ref, turn.request.block_markdown),
  }));
  const definitions = blocks
    .flatMap(({ type, markdown }) => (type === "definition" && !markdown.startsWith("[^") ? markdown : []))
    .join("\n\n");
  const links = useMemo(() => Lexer.lex(definitions).links, [definitions]);

  const isBusy = doing !== undefined && doing.step !== "selected";
  const select = (block: LiveBlock, selection?: string): void =>
    setDoing(isBusy ? doing : { step: "selected", block, selection });
  const begin = (step: Doing["step"]) => () =>
    current && !isBusy && setDoing({ ...doing, block: current, step });
  useKeys({
    a: begin("asking"),
    e: begin("editing"),
    Escape: isBusy ? undefined : () => setDoing(undefined),
  });
  useTextSelection((ref, text) => {
    const block = blocks.find((it) => it.ref === ref);
    if (block) select(block, text);
  });

  function finish(): void {
    const place = current ? blocks.indexOf(current) : blocks.length - 1;
    setDoing(undefined);
    requestAnimationFrame(() =>
      document.querySelectorAll<HTMLElement>(".block")[place]?.focus({ preventScroll: true }),
    );
  }

  async function ask(instruction: string): Promise<void> {
    if (!current) throw new Error("That block is no longer in the file.");
    const aim = {
      path: file.path,
      base_revision: file.revision,
      block_ref: current.ref,
      selection: doing?.selection,
    };
    await broker.call("live_request", { ...workspace.target, kind: "generate", instruction, ...aim });
    finish();
  }

  // One flat, keyed list: a form keeps what was typed into it when an outside edit moves its block.
  function attachments(block?: LiveBlock): (VNode | false)[] {
    const step = block === current ? doing?.step : undefined;
    return [
      step === "editing" && (
        <HandEdit key="editing" {...props} original={doing?.block} current={current} onDone={finish} />
      ),
      step === "asking" && (
        <div key="asking" class="card turn stack">
          {doing?.selection && <q class="muted clip">{doing.selection}</q>}
          <Instruction
            label="What should change?"
            attached={workspace.live.attached}
            onSend={ask}
            onCancel={finish}
          />
        </div>
      ),
      ...turns
        .filter((it) => it.block === block)
        .map(({ turn }) => <BlockTurn key={turn.preview.preview_id} {...props} turn={turn} block={block} />),
    ];
  }

  function drawn(block: LiveBlock): VNode | false {
    const isCurrent = block === current;
    if (isCurrent && doing?.step === "editing" && block.ref === doing.block?.ref) return false;
    const previewed = turns.findLast((it) => it.block === block && !isStale(it.turn, file))?.turn.variant
      ?.markdown;
    return (
      <Block
        key={block.ref}
        block={block}
        previewed={previewed}
        links={links}
        selected={isCurrent}
        onSelect={select}
      >
        {isCurrent && !isBusy && <Bubble onAsk={begin("asking")} onEdit={begin("editing")} />}
      </Block>
    );
  }

  return (
    <DocumentSurroundings workspace={workspace} path={file.path}>
      <article class="document" aria-label={file.path}>
        {file.front_matter && <Code text={file.front_matter.trim()} language="yaml" />}
        {[
          ...blocks.flatMap((block) => [drawn(block), ...attachments(block)]),
          ...attachments(undefined),
        ].filter(Boolean)}
        <div>
          <Button icon={Plus} tone="quiet" disabled={isBusy} onClick={() => setDoing({ step: "editing" })}>
            Add a block
          </Button>
        </div>
      </article>
    </DocumentSurroundings>
  );
}
