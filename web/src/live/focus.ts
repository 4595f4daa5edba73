import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

/** When the focused element inside `root` is removed, gives the focus to the one that `next` names. */
export function useFocusKeeper(
  root: RefObject<HTMLElement | null>,
  next: (removed: Element) => HTMLElement | null | undefined,
): void {
  const latest = useRef(next);
  latest.current = next;
  useLayoutEffect(() => {
    let focused: Element | undefined;
    function note({ target }: FocusEvent): void {
      focused = target instanceof Element && root.current?.contains(target) ? target : undefined;
    }
    const observer = new MutationObserver(() => {
      const isLost = document.activeElement === document.body;
      if (isLost && focused && !focused.isConnected) latest.current(focused)?.focus({ preventScroll: true });
    });
    if (root.current) observer.observe(root.current, { childList: true, subtree: true });
    addEventListener("focusin", note);
    return () => {
      observer.disconnect();
      removeEventListener("focusin", note);
    };
  }, [root]);
}

/** The first click of a double click may put another button under the pointer, which nobody meant to press. */
export function dropSecondClick(event: MouseEvent): void {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}
