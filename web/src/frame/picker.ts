// Highlights the element under the pointer or the arrow keys, and reports the one that is chosen.

const OUTLINE = `all: initial; position: fixed; z-index: 2147483647; pointer-events: none; box-sizing: border-box;
  border: 2px solid #6366f1; border-radius: 4px;`;
const PRESSES = ["pointerdown", "mousedown", "mouseup", "click"];

export interface Picker {
  /** While not picking, `target` stays outlined. */
  set(picking: boolean, target?: Element): void;
}

export function startPicker(onPick: (element?: Element) => void): Picker {
  const outline = document.createElement("ccmsg-outline");
  let picking = false;
  let marked: Element | undefined;

  function mark(element: Element | undefined): void {
    marked = element;
    if (!element) {
      outline.remove();
      return;
    }
    const { top, left, width, height } = element.getBoundingClientRect();
    outline.style.cssText = `${OUTLINE} background: ${picking ? "#6366f122" : "none"};
      top: ${top - 3}px; left: ${left - 3}px; width: ${width + 6}px; height: ${height + 6}px`;
    if (!outline.isConnected) document.documentElement.append(outline);
  }

  function pointed(event: Event): void {
    if (!picking || !(event.target instanceof Element)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    mark(event.target);
    if (event.type === "click") onPick(event.target);
  }

  function pressed(event: KeyboardEvent): void {
    if (picking && event.key === "Escape") onPick();
    const by = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (!picking || by === undefined) return;
    event.preventDefault();
    const visible = [...document.querySelectorAll("body *")].filter((it) => it.checkVisibility());
    const next = visible[marked ? visible.indexOf(marked) + by : 0];
    if (by === 0 && marked) onPick(marked);
    next?.scrollIntoView({ block: "nearest" });
    mark(next ?? marked);
  }

  for (const type of ["pointermove", ...PRESSES]) addEventListener(type, pointed, true);
  for (const type of ["scroll", "resize", "transitionend"]) addEventListener(type, () => mark(marked), true);
  addEventListener("keydown", pressed, true);
  return {
    set(isPicking, target) {
      picking = isPicking;
      mark(target);
    },
  };
}
