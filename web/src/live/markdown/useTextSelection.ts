import { useEffect } from "preact/hooks";

/** Reports text selected inside one block. A selection that spans several names none. */
export function useTextSelection(report: (index: number, text: string) => void): void {
  useEffect(() => {
    function changed(): void {
      const selection = getSelection();
      const text = selection?.toString().trim();
      if (!selection || !text) return;
      const touched = [...document.querySelectorAll<HTMLElement>(".block > .content")].filter((content) =>
        holdsSelectedText(content, selection.getRangeAt(0)),
      );
      const index = touched.length === 1 && touched[0]?.parentElement?.dataset.index;
      if (index) report(Number(index), text);
    }
    document.addEventListener("selectionchange", changed);
    return () => document.removeEventListener("selectionchange", changed);
  });
}

/** A triple click ends its range at the very start of the next block, which is not a selection there. */
function holdsSelectedText(element: Element, selected: Range): boolean {
  if (!selected.intersectsNode(element)) return false;
  const part = selected.cloneRange();
  if (!element.contains(part.startContainer)) part.setStartBefore(element);
  if (!element.contains(part.endContainer)) part.setEndAfter(element);
  return part.toString().trim() !== "";
}
