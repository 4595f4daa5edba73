import { useLayoutEffect } from "preact/hooks";

/** Binds plain keys, except while the person types or a dialog is open. */
export function useKeys(actions: Record<string, (() => void) | undefined>): void {
  useLayoutEffect(() => {
    function pressed(event: KeyboardEvent): void {
      const [target] = event.composedPath();
      const typing =
        target instanceof Element && target.closest("input, textarea, select, [contenteditable]");
      const modified = event.ctrlKey || event.metaKey || event.altKey;
      const action = actions[event.key];
      if (!action || typing || modified || event.defaultPrevented) return;
      if (document.querySelector("dialog[open]")) return;
      event.preventDefault();
      action();
    }
    addEventListener("keydown", pressed);
    return () => removeEventListener("keydown", pressed);
  });
}

/** A form's handler that keeps the browser from navigating. */
export function submitted(action: () => unknown): (event: Event) => void {
  return (event) => {
    event.preventDefault();
    action();
  };
}

/** A ref that takes the focus when its element appears. */
export function takeFocus(element: HTMLElement | null): void {
  if (element) queueMicrotask(() => element.focus());
}
