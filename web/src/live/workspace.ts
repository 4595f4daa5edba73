// What the two editors share: the open workspace, and the exchanges with its agent.

import type { LiveData, LivePreview, LiveRequest, LiveSnapshotResult } from "ccmsg-client";
import type { Routing } from "../broker/broker";
import { linkHere } from "../shell/route";
import { type Draft, type Drafts, isTouched } from "./drafts";

/** Stands for the workspace's running app wherever a file's path would. */
export const APP = "";

export interface Workspace {
  /** The arguments that name it in any op. */
  target: { workspace: string } & Routing;
  live: LiveData;
}

export interface EditorProps {
  workspace: Workspace;
  file: LiveSnapshotResult;
  drafts: Drafts;
}

/** A request with the preview that answers it. */
export interface Turn {
  request: LiveRequest;
  preview: LivePreview;
}

/** The file that a request was made in, or the app. */
export function subjectOf({ path, element }: LiveRequest): string {
  return element?.page_url ? APP : path;
}

export function linkTo(subject: string): string {
  return linkHere({ path: subject, app: subject === APP ? "1" : undefined });
}

export function isUndecided({ preview }: Turn): boolean {
  return preview.state === "requested" || preview.state === "ready";
}

/** A request holds for one revision only, so any edit to its file outdates it. */
export function isStale({ request }: Turn, file: LiveSnapshotResult): boolean {
  return (request.base_revision ?? 0) < file.revision;
}

export function turnsOf({ requests, previews }: LiveData): Turn[] {
  return requests.flatMap((request) => {
    const preview = previews.find(({ preview_id }) => preview_id === request.preview_id);
    return preview ? [{ request, preview }] : [];
  });
}

/** Follow-ups whose request has gone from the page while they were typed. */
export function strayDrafts(drafts: Drafts, shown: Turn[]): Draft[] {
  const isShown = (id: string): boolean => shown.some(({ preview }) => preview.preview_id === id);
  return drafts.all.filter((draft) => draft.preview_id && isTouched(draft) && !isShown(draft.preview_id));
}

/** The turns on a file that call for the person: all undecided ones, and the latest if it came to nothing. */
export function turnsOn(live: LiveData, path: string): Turn[] {
  const turns = turnsOf(live).filter(({ request }) => subjectOf(request) === path);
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
