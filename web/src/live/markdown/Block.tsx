import { Pencil, Sparkles } from "lucide-preact";
import type { Links } from "marked";
import type { ComponentChildren, VNode } from "preact";
import type { LiveBlock } from "../../protocol/types";
import { Code } from "../../text/Code";
import { Markdown } from "../../text/Markdown";
import { Button } from "../../ui/buttons";

interface Props {
  block: LiveBlock;
  /** A variant to show in the block's place. */
  previewed?: string;
  /** The document's link definitions, which any block may use. */
  links: Links;
  selected: boolean;
  onSelect(block: LiveBlock): void;
  children: ComponentChildren;
}

export function Block({ block, previewed, links, selected, onSelect, children }: Props): VNode {
  const markdown = previewed ?? block.markdown;
  const isSource = previewed === undefined && (block.type === "html" || block.type === "definition");
  function clicked({ target }: MouseEvent): void {
    const isOnControl = target instanceof Element && target.closest("a, button");
    if (!isOnControl && getSelection()?.isCollapsed !== false) onSelect(block);
  }
  function pressed(event: KeyboardEvent): void {
    if (event.key === "Enter" && event.target === event.currentTarget) onSelect(block);
  }
  return (
    <section
      class={`block ${selected ? "selected" : ""} ${previewed === undefined ? "" : "previewed"}`}
      aria-label={previewed === undefined ? `Block: ${block.type}` : "Preview"}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it holds links, so it cannot be a button
      tabIndex={0}
      data-stop
      onClick={clicked}
      onKeyDown={pressed}
    >
      <div class="content" data-ref={block.ref}>
        {isSource && <Code text={markdown} language={block.type === "html" ? "html" : "markdown"} />}
        {!isSource && markdown.trim() && <Markdown text={markdown} links={links} />}
        {!markdown.trim() && <p class="muted">This variant deletes the block.</p>}
      </div>
      {children}
    </section>
  );
}

export function Bubble({ onAsk, onEdit }: { onAsk(): void; onEdit(): void }): VNode {
  return (
    <div class="bubble" role="toolbar" aria-label="Selected block">
      <Button icon={Sparkles} tone="primary" onClick={onAsk}>
        Ask agent
      </Button>
      <Button icon={Pencil} tone="quiet" onClick={onEdit}>
        Edit
      </Button>
    </div>
  );
}
