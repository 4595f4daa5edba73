// A bounded window onto a transcript of any size.
//
// Lines join the window only where their offsets touch it. Whatever does not touch is left in the file
// and read when the person scrolls there, so neither a reconnect nor a race can skip or repeat a record.

import { signal } from "@preact/signals";
import { broker, Failure, type Routing } from "../broker/broker";
import type { TranscriptAppend, TranscriptReadArgs, TranscriptReadResult } from "../protocol/types";
import { parseFields } from "./json";
import { first, isShown, join, last, parse, type Stretch } from "./stretch";

const WINDOW_ROWS = 240;
const STEP_ROWS = 24;
const PAGE_BYTES = 128 << 10;
const SCAN_BYTES = 4 << 20;
/** An agent's transcript has no topic. */
const AGENT_POLL_MS = 1500;

export type Source = Pick<TranscriptReadArgs, "sid" | "agent_id" | "run_id"> & Routing;

type Anchor = Pick<TranscriptReadArgs, "before" | "after">;

export interface View extends Stretch {
  /** The end of the file, which may lie far beyond the window's. */
  size: number;
  fileId: string;
}

export class Feed {
  readonly view = signal<View | undefined>(undefined);
  readonly error = signal<Error | undefined>(undefined);
  readonly wasReplaced = signal(false);
  /** Whether the person is at the end, so that old rows may give way to new ones. */
  readonly following = signal(true);

  readonly #source: Source;
  #openAt?: number;
  #reading = false;
  #active = false;
  #unfollow?: () => void;

  constructor(source: Source, openAt?: number) {
    this.#source = source;
    this.#openAt = openAt;
    this.following.value = openAt === undefined;
  }

  /** Opens the transcript, or carries on where `pause` or an error left it. */
  resume(): void {
    this.#active = true;
    this.error.value = undefined;
    if (this.view.peek()) this.#follow();
    else this.#open();
  }

  pause(): void {
    this.#active = false;
    this.#unfollow?.();
  }

  toEnd(): void {
    this.following.value = true;
    this.#openAt = undefined;
    this.view.value = undefined;
    this.#unfollow?.();
    this.resume();
  }

  older(): void {
    this.#read({ before: this.view.peek()?.start }, (page, view) => {
      if (page.end !== view?.start) return;
      const grown = join(last(this.#parse(page), STEP_ROWS), view);
      this.#show(view, first(grown, WINDOW_ROWS), page.size);
    });
  }

  newer(): void {
    this.#read({ after: this.view.peek()?.end }, (page, view) => {
      if (page.start !== view?.end) return;
      const grown = join(view, first(this.#parse(page), STEP_ROWS));
      this.#show(view, last(grown, WINDOW_ROWS), page.size);
    });
  }

  #open(): void {
    const after = this.#openAt;
    this.#read({ after }, (page) => {
      const stretch = (after === undefined ? last : first)(this.#parse(page), STEP_ROWS);
      this.view.value = { ...stretch, size: page.size, fileId: page.file_id };
      this.#follow();
    });
  }

  #follow(): void {
    this.#unfollow?.();
    if (!this.#active) return;
    if (this.#source.agent_id) {
      const timer = setInterval(() => this.#poll(), AGENT_POLL_MS);
      this.#unfollow = () => clearInterval(timer);
      return;
    }
    const { sid, to_instance } = this.#source;
    this.#unfollow = broker.subscribe("transcript", sid, {
      args: () => ({ from: this.view.peek()?.size, file_id: this.view.peek()?.fileId, to_instance }),
      opened: () => this.#fail(undefined),
      frame: (data) => ("lines" in data ? this.#append(data) : this.#isSameFile(data.file_id)),
      failed: (error) => this.#fail(error),
    });
  }

  async #poll(): Promise<void> {
    const page = await this.#page({ after: this.view.peek()?.size });
    if (page && this.#isSameFile(page.file_id)) this.#append(page);
  }

  #append(frame: TranscriptAppend): void {
    const view = this.view.peek();
    if (!view || frame.size <= view.end || frame.lines.length === 0) return;
    const hasRoom = this.following.peek() || view.rows.filter(isShown).length < WINDOW_ROWS;
    if (frame.start !== view.end || !hasRoom) {
      this.#show(view, view, frame.size);
      return;
    }
    const grown = join(view, this.#parse(frame));
    this.#show(view, (this.following.peek() ? last : first)(grown, WINDOW_ROWS), frame.size);
  }

  async #read(anchor: Anchor, take: (page: TranscriptReadResult, view?: View) => void): Promise<void> {
    if (this.#reading || this.error.peek()) return;
    this.#reading = true;
    const page = await this.#page(anchor);
    this.#reading = false;
    if (!page) return;
    const view = this.view.peek();
    // The window was dropped during the read, and what is to replace it could not start meanwhile.
    if (!view && (anchor.before !== undefined || anchor.after !== this.#openAt)) this.#open();
    else if (this.#isSameFile(page.file_id)) take(page, view);
  }

  #page(anchor: Anchor): Promise<TranscriptReadResult | undefined> {
    const read = broker.call("transcript_read", { ...this.#source, ...anchor, max_bytes: PAGE_BYTES });
    return read.catch((error: Error) => this.#fail(error));
  }

  /** Starts again at the end if it is not. */
  #isSameFile(fileId: string): boolean {
    const view = this.view.peek();
    if (!view || view.fileId === fileId) return true;
    this.wasReplaced.value = view.size > 0;
    this.toEnd();
    return false;
  }

  #show(view: View, stretch: Stretch, size: number): void {
    this.view.value = { ...view, ...stretch, size: Math.max(view.size, size) };
  }

  #fail(error: Error | undefined): undefined {
    // The page already says that it is offline, and resumes by itself.
    if (!(error instanceof Failure && error.code === "offline")) this.error.value = error;
  }

  #parse(page: TranscriptAppend): Stretch {
    return parse(page, Boolean(this.#source.agent_id));
  }
}

/** Where the record with this uuid begins. It reads from the front, where a fork's copied part lies. */
export async function offsetOf(source: Source, uuid: string): Promise<number> {
  for (let after = 0; ; ) {
    const page = await broker.call("transcript_read", { ...source, after, max_bytes: SCAN_BYTES });
    if (page.lines.length === 0) throw new Error("That record is no longer in the transcript.");
    const isThere = page.lines.some((line) => line.includes(uuid) && parseFields(line).uuid === uuid);
    if (isThere) return parse(page, false).rows.find((row) => row.uuid === uuid)?.offset ?? page.start;
    after = page.end;
  }
}
