// All that passes between the editor and the sandboxed frame.

import type { LiveDomOp, LiveElement } from "../protocol/types";

export interface Load {
  type: "load";
  html: string;
  runScripts: boolean;
}

/** How the page should look now. Each one replaces the last. */
export interface Show {
  type: "show";
  picking: boolean;
  target?: LiveElement;
  ops: LiveDomOp[];
}

export type ToFrame = Load | Show;

/** The frame's only message: facts about an element that was picked, or a link that was clicked. */
export type Picked = Required<LiveElement>;

/** Picking was given up. */
export const NOTHING: Picked = { selector: "", element_path: "", tag: "", snippet: "", text: "" };

export const PICK_LIMITS: Record<keyof Picked, number> = {
  selector: 1000,
  element_path: 2000,
  tag: 100,
  snippet: 2000,
  text: 500,
};

/** The page's scripts share the frame and can send anything, so a pick must have exactly this shape. */
export function asPick(data: unknown): Picked | undefined {
  if (typeof data !== "object" || data === null) return undefined;
  const given = data as Record<string, unknown>;
  const limits = Object.entries(PICK_LIMITS);
  const fits = limits.every(
    ([name, limit]) => typeof given[name] === "string" && given[name].length <= limit,
  );
  return fits && Object.keys(given).length === limits.length ? (given as Picked) : undefined;
}
