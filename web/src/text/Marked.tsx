// Marks the texts that a search or find led to, wherever text is drawn.

import { type ComponentChild, createContext, h, type VNode } from "preact";
import { useContext } from "preact/hooks";

/** Markdown draws these parts of a text apart, so each is looked for too. */
const BETWEEN_MARKUP = /[^*`]{4,}/g;

/** What to mark. */
export const Marks = createContext<RegExp | undefined>(undefined);

/** True inside the entry that a link leads to, which hides nothing that is marked. */
export const Sought = createContext(false);

/** Finds any of these texts, the longest first, in either case and however their spaces were drawn. */
export function patternOf(texts: string[]): RegExp | undefined {
  const literals = texts
    .flatMap((text) => [text, ...(text.match(BETWEEN_MARKUP) ?? [])])
    .map((text) => text.trim())
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .map((text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+"));
  return literals.length > 0 ? new RegExp(`(${literals.join("|")})`, "iu") : undefined;
}

export function Marked({ text }: { text: string }): VNode {
  const pattern = useContext(Marks);
  // Splitting on a pattern with one group leaves its matches at the odd positions.
  const piece = (part: string, index: number): ComponentChild =>
    index % 2 === 1 ? h("mark", { class: "found" }, part) : part;
  return <>{pattern ? text.split(pattern).map(piece) : text}</>;
}
