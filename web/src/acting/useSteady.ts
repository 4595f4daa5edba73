// A click is meant for what the person saw. So a card that has just changed or moved does not take one.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

/** Longer than a double click, and than it takes to hold back a finger that is already on its way. */
const SETTLING_MS = 600;
/** Less than this leaves the pointer on the same button. */
const NUDGE_PX = 8;

export interface Steady {
  /** For the element that must keep its place. */
  ref: RefObject<HTMLDivElement | null>;
  /** For the same element. They keep a press that began too early from reaching what is inside. */
  guards: { onPointerDownCapture(): void; onClickCapture(event: MouseEvent): void };
  isSettled: boolean;
}

/** `identity` is what the element stands for. */
export function useSteady(identity: string): Steady {
  const ref = useRef<HTMLDivElement>(null);
  const [isSettled, setSettled] = useState(false);
  const settlesAt = useRef(Number.POSITIVE_INFINITY);
  const pressedAt = useRef(0);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);

  function unsettle(): void {
    settlesAt.current = performance.now() + SETTLING_MS;
    setSettled(false);
    clearTimeout(timer.current);
    timer.current = setTimeout(() => setSettled(true), SETTLING_MS);
  }

  useLayoutEffect(() => {
    unsettle();
    return () => clearTimeout(timer.current);
  }, [identity]);

  // Compared across one render, so that the person's own scrolling does not count.
  const bottomBefore = ref.current?.getBoundingClientRect().bottom;
  useLayoutEffect(() => {
    // By then the views around it have put their scrolling right.
    queueMicrotask(() => {
      const bottom = ref.current?.getBoundingClientRect().bottom;
      if (bottom === undefined || bottomBefore === undefined) return;
      if (Math.abs(bottom - bottomBefore) > NUDGE_PX) unsettle();
    });
  });

  const guards: Steady["guards"] = {
    onPointerDownCapture() {
      pressedAt.current = performance.now();
    },
    onClickCapture(event) {
      const beganAt = event.detail === 0 ? performance.now() : pressedAt.current;
      if (beganAt >= settlesAt.current) return;
      event.preventDefault();
      event.stopPropagation();
    },
  };
  return { ref, guards, isSettled };
}
