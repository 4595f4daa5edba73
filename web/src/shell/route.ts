// Every view has an address after the `#`, so the broker serves one page and any view can be bookmarked.

import { signal } from "@preact/signals";

export type Params = Record<string, string | undefined>;

export interface Route {
  view: string;
  /** A sid or a workspace's name. */
  subject?: string;
  params: Params;
  /** Names this step of the browser's history. Back and Forward return to the same name; a link makes a new one. */
  visit: number;
}

function current(): Route {
  const [, path = "", query] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  const [view = "", subject] = path.split("/");
  const params = Object.fromEntries(new URLSearchParams(query));
  if (!history.state?.visit) history.replaceState({ ...history.state, visit: Math.random() }, "");
  return { view, subject: subject || undefined, params, visit: history.state.visit };
}

export const route = signal<Route>(current());
addEventListener("hashchange", () => {
  route.value = current();
});

export function link(view: string, subject?: string, params: Params = {}): string {
  const given = Object.entries(params).filter((entry): entry is [string, string] => Boolean(entry[1]));
  const query = new URLSearchParams(given).toString();
  return `#/${view}${subject ? `/${subject}` : ""}${query && `?${query}`}`;
}

/** This view with some parameters changed. */
export function linkHere(changes: Params): string {
  const { view, subject, params } = route.peek();
  return link(view, subject, { ...params, ...changes });
}

/** Changes parameters without adding to the history. */
export function setParams(changes: Params): void {
  history.replaceState(history.state, "", linkHere(changes));
  route.value = current();
}
