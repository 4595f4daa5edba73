// What the two editors share: the open workspace, and the exchanges with its agent.

import type { Routing } from "../broker/broker";
import type { LiveData, LivePreview, LiveRequest, LiveSnapshotResult } from "../protocol/types";

export interface Workspace {
  /** The arguments that name it in any op. */
  target: { workspace: string } & Routing;
  live: LiveData;
}

export interface EditorProps {
  workspace: Workspace;
  file: LiveSnapshotResult;
}

/** A request with the preview that answers it. */
export interface Turn {
  request: LiveRequest;
  preview: LivePreview;
}

export function isUndecided({ preview }: Turn): boolean {
  return preview.state === "requested" || preview.state === "ready";
}

/** The turns on a file that call for the person: all undecided ones, and the latest if it came to nothing. */
export function turnsOn({ requests, previews }: LiveData, path: string): Turn[] {
  const turns = requests.flatMap((request) => {
    const preview = previews.find(({ preview_id }) => preview_id === request.preview_id);
    return preview && request.path === path ? [{ request, preview }] : [];
  });
  const isNews = ({ request, preview }: Turn): boolean =>
    preview.state === "invalidated" || request.outcome === "completed";
  return turns.filter((turn) => isUndecided(turn) || (turn === turns.at(-1) && isNews(turn)));
}

/** Everything that the person asked for, steers included. */
export function wholeInstruction({ earlier, instruction }: LiveRequest): string {
  return [earlier?.older_instructions ?? [], earlier?.instruction ?? [], instruction].flat().join("\n");
}

export function revisionOf({ documents }: LiveData, path: string): number | undefined {
  return documents.find((document) => document.path === path)?.revision;
}

/** The workspace path that an address in the file at `from` refers to, if it refers to one. */
export function resolvePath(from: string, address: string): string | undefined {
  const root = "http://workspace.invalid";
  try {
    const url = new URL(address, `${root}/${from.split("/").map(encodeURIComponent).join("/")}`);
    return url.origin === root ? decodeURIComponent(url.pathname.slice(1)) : undefined;
  } catch {
    return undefined;
  }
}
