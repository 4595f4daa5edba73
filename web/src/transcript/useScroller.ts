// Keeps the reader's place while rows come and go at both ends, and asks for more near either.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Feed } from "./feed";

const AT_END_PX = 24;
const READ_AHEAD_PX = 900;

export interface Scroller {
  ref: RefObject<HTMLElement | null>;
  onScroll(): void;
}

const roomBelow = (box: HTMLElement): number => box.scrollHeight - box.scrollTop - box.clientHeight;

export function useScroller(feed: Feed): Scroller {
  const ref = useRef<HTMLElement>(null);
  const lastTop = useRef(0);
  const wasAtHead = useRef(false);

  /** Only moving up lets go of the end: content that grows leaves it too, but the person did not. */
  function noteMovement(box: HTMLElement): void {
    const moved = box.scrollTop - lastTop.current;
    if (moved > 0 && roomBelow(box) < AT_END_PX && wasAtHead.current) feed.following.value = true;
    if (moved < 0 && roomBelow(box) > 1) feed.following.value = false;
    lastTop.current = box.scrollTop;
  }

  function settle(box: HTMLElement, shift: number): void {
    if (feed.following.peek()) box.scrollTop = box.scrollHeight;
    else if (shift) box.scrollTop += shift;
    lastTop.current = box.scrollTop;
    readAhead(box);
  }

  function readAhead(box: HTMLElement): void {
    const view = feed.view.peek();
    if (!view) return;
    if (view.end < view.size && roomBelow(box) < READ_AHEAD_PX) feed.newer();
    else if (view.start > 0 && box.scrollTop < READ_AHEAD_PX) feed.older();
  }

  // Measured while rendering, which is the last moment before the rows change.
  if (ref.current) noteMovement(ref.current);
  const anchor = ref.current && firstRowInSight(ref.current);
  const anchorTop = anchor?.getBoundingClientRect().top ?? 0;

  useLayoutEffect(() => {
    const [box, view] = [ref.current, feed.view.peek()];
    if (!box) return;
    wasAtHead.current = Boolean(view && view.end >= view.size);
    settle(box, anchor?.isConnected ? anchor.getBoundingClientRect().top - anchorTop : 0);
    const resizes = new ResizeObserver(() => {
      noteMovement(box);
      settle(box, 0);
    });
    for (const element of [box, ...box.children]) resizes.observe(element);
    return () => resizes.disconnect();
  });

  function onScroll(): void {
    if (!ref.current) return;
    noteMovement(ref.current);
    readAhead(ref.current);
  }
  return { ref, onScroll };
}

function firstRowInSight(box: HTMLElement): Element | undefined {
  const { top } = box.getBoundingClientRect();
  return [...box.querySelectorAll("[data-offset]")].find((row) => row.getBoundingClientRect().bottom > top);
}
