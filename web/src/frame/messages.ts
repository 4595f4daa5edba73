// All that passes between the editor and the sandboxed frame.

import type { LiveDomOp, LiveElement } from "ccmsg-client";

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
export type Picked = Required<Pick<LiveElement, "selector" | "element_path" | "tag" | "snippet" | "text">>;
export type PickedInApp = Required<LiveElement>;

/** Picking was given up. */
export const NOTHING: Picked = { selector: "", element_path: "", tag: "", snippet: "", text: "" };

export const NOTHING_IN_APP: PickedInApp = {
  ...NOTHING,
  page_url: "/",
  ancestors: "",
  context: "",
  styles: "",
  component: "",
  source: "",
};

export const PICK_LIMITS: Record<keyof Picked, number> = {
  selector: 1000,
  element_path: 2000,
  tag: 100,
  snippet: 2000,
  text: 500,
};

export const APP_PICK_LIMITS: Record<keyof PickedInApp, number> = {
  ...PICK_LIMITS,
  page_url: 2000,
  ancestors: 2000,
  context: PICK_LIMITS.text,
  styles: 2000,
  component: 200,
  source: 1000,
};

export function asPick(data: unknown): Picked | undefined {
  return shaped(data, PICK_LIMITS);
}

export function asPickInApp(data: unknown): PickedInApp | undefined {
  const pick = shaped(data, APP_PICK_LIMITS);
  return pick?.page_url.startsWith("/") ? pick : undefined;
}

/** The page's scripts share the frame and can send anything, so a pick must have exactly this shape. */
function shaped<Name extends string>(
  data: unknown,
  lengths: Record<Name, number>,
): Record<Name, string> | undefined {
  if (typeof data !== "object" || data === null) return undefined;
  const given = data as Record<string, unknown>;
  const limits = Object.entries<number>(lengths);
  const fits = limits.every(
    ([name, limit]) => typeof given[name] === "string" && given[name].length <= limit,
  );
  return fits && Object.keys(given).length === limits.length ? (given as Record<Name, string>) : undefined;
}
