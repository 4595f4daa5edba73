import type { Ref, VNode } from "preact";

interface Props {
  label: string;
  value: string;
  id?: string;
  boxRef?: Ref<HTMLTextAreaElement>;
  onInput(text: string): void;
  /** Called for Enter. Shift+Enter starts a line, and so does Enter on a touch screen, which has no Shift. */
  onEnter?(): void;
  onEscape?(): void;
}

/** A field that grows with its text. */
export function TextBox({ label, value, id, boxRef, onInput, onEnter, onEscape }: Props): VNode {
  function pressed(event: KeyboardEvent): void {
    // Safari ends a composition before it reports the Enter that ended it, under this code.
    if (event.isComposing || event.keyCode === 229) return;
    if (event.key === "Escape") onEscape?.();
    if (event.key !== "Enter" || event.shiftKey || !onEnter) return;
    if (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    if (!event.repeat) onEnter();
  }
  return (
    <div class="text-box" data-text={value}>
      <textarea
        id={id}
        ref={boxRef}
        rows={1}
        dir="auto"
        aria-label={label}
        placeholder={label}
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
        onKeyDown={pressed}
      />
    </div>
  );
}
