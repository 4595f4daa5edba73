// A bounded window onto a conversation of any size.
//
// Entries join the window only where their offsets touch it. Whatever does not touch is left with the
// broker and read when the person scrolls there, so neither a reconnect nor a race can skip or repeat one.

import type { Connection } from "./connection.js";
import { type Failure, hasCode } from "./failure.js";
import { addressOf, conversationTopic, type Source } from "./follow.js";
import { type EntryOf, first, is, join, last, type Stretch, withRewinds } from "./stretch.js";
import type {
  ConversationAppend,
  ConversationEntry,
  ConversationEntryReadArgs,
  ConversationReadArgs,
  ConversationReadResult,
} from "./types.js";

const WINDOW_ENTRIES = 240;
const PAGE_ENTRIES = 40;
const RETRY_MS = 2000;

type Anchor = Pick<ConversationReadArgs, "before" | "after">;

/** What a window holds. An entry that has not changed stays the same object. */
export interface View extends Stretch {
  /** The end of the file, which may lie far beyond the window's. */
  size: number;
  fileId: string;
  /** The prompts that waited to be delivered at the end of the file. */
  queued: ConversationEntry[];
}

export interface WindowOptions {
  /** The offset to open at. The end by default. */
  at?: number;
  /** Whether the person is at the end, so that old entries may give way to new ones. Always, by default. */
  isFollowing?(): boolean;
  /** There is something else to draw, or nothing until another stretch has been read. */
  changed(view: View | undefined): void;
  /** The conversation cannot be read at present, or, without a failure, it can again. */
  problem?(failure: Failure | undefined): void;
  /** The file was truncated or replaced, and the window opens again at its end. */
  replaced?(earlier: View): void;
}

/** A few hundred entries of a conversation, kept current, for drawing. It starts with `resume`. */
export class ConversationWindow {
  readonly #connection: Connection;
  readonly #source: Source;
  readonly #options: WindowOptions;
  #view?: View;
  #openAt?: number;
  /** Counts the windows opened, so that a page read for an earlier one is dropped. */
  #openings = 0;
  #isReading = false;
  #isActive = false;
  /** How far the topic has come. The rewinds after the window's end are heard of only there. */
  #followedTo = 0;
  #rewinds: EntryOf<"rewind">[] = [];
  #unfollow?: () => void;

  constructor(connection: Connection, source: Source, options: WindowOptions) {
    this.#connection = connection;
    this.#source = addressOf(source);
    this.#options = options;
    this.#openAt = options.at;
  }

  /** Opens the conversation, or carries on where `pause` or a problem left it. */
  resume(): void {
    this.#isActive = true;
    this.#unfollow?.();
    this.#tell(undefined);
    if (this.#view) this.#follow();
    else this.#open();
  }

  /** Stops following, and keeps what it holds. */
  pause(): void {
    this.#isActive = false;
    this.#unfollow?.();
  }

  /** Drops the window and opens another, at an offset or else at the end. */
  jump(offset?: number): void {
    this.#openings++;
    this.#isReading = false;
    this.#openAt = offset;
    this.#setView(undefined);
    this.resume();
  }

  /** Adds the page before the window, which may lose as many entries at its end. */
  older(): void {
    if (!this.#view) return;
    this.#read({ before: this.#view.start }, (page, view) => {
      if (page.end !== view?.start) return;
      this.#show(view, first(join(page, view), WINDOW_ENTRIES), page);
    });
  }

  /** Adds the page after the window, which may lose as many entries at its start. */
  newer(): void {
    if (!this.#view) return;
    this.#read({ after: this.#view.end }, (page, view) => {
      if (page.start !== view?.end) return;
      this.#show(view, last(join(view, page), WINDOW_ENTRIES), page);
    });
  }

  /** An entry with none of its text cut. */
  async whole(entry: ConversationEntry): Promise<ConversationEntry> {
    const result = await this.#connection.call("conversation_entry_read", this.#naming(entry));
    return result.entry;
  }

  /** One of an entry's images, as a `data:` address. */
  async image(entry: ConversationEntry, image: number): Promise<string> {
    const args = { ...this.#naming(entry), image };
    const { media_type, base64 } = await this.#connection.call("conversation_image_read", args);
    return `data:${media_type};base64,${base64}`;
  }

  #naming({ offset, part }: ConversationEntry): Source & ConversationEntryReadArgs {
    return { ...this.#source, offset, part, file_id: this.#view?.fileId };
  }

  #open(): void {
    this.#unfollow?.();
    this.#read({ after: this.#openAt }, (page) => {
      const { start, end, entries, size, file_id, queued = [] } = page;
      this.#followedTo = size;
      this.#rewinds = [];
      this.#tell(undefined);
      this.#setView({ start, end, entries, size, fileId: file_id, queued });
      this.#follow();
    });
  }

  #follow(): void {
    this.#unfollow?.();
    if (!this.#isActive) return;
    const { to_instance } = this.#source;
    this.#unfollow = this.#connection.subscribe(conversationTopic(this.#source), {
      args: () => ({ from: this.#followedTo, file_id: this.#view?.fileId, to_instance }),
      opened: () => this.#tell(undefined),
      frame: (data) => {
        if ("entries" in data) this.#append(data);
        // The stream started where another listener wanted it, and that is past what we have heard.
        else if (this.#isSameFile(data.file_id) && data.size > this.#followedTo) this.#follow();
      },
      failed: (failure) => this.#tell(failure),
      problem: (failure) => this.#tell(failure),
    });
  }

  #append(frame: ConversationAppend): void {
    const view = this.#view;
    if (!view || frame.end <= this.#followedTo) return;
    this.#followedTo = frame.end;
    this.#rewinds.push(...frame.entries.filter((entry) => is(entry, "rewind")));

    const isFollowing = this.#options.isFollowing?.() ?? true;
    const touches = frame.start <= view.end && view.end < frame.end;
    if (!touches || (!isFollowing && view.entries.length >= WINDOW_ENTRIES)) {
      this.#show(view, view, frame);
      return;
    }
    const news = { ...frame, entries: frame.entries.filter(({ offset }) => offset >= view.end) };
    const keep = isFollowing ? last : first;
    this.#show(view, keep(join(view, news), WINDOW_ENTRIES), frame);
  }

  async #read(anchor: Anchor, take: (page: ConversationReadResult, view?: View) => void): Promise<void> {
    if (this.#isReading) return;
    this.#isReading = true;
    const opening = this.#openings;
    const args = { ...this.#source, ...anchor, limit: PAGE_ENTRIES };
    const page = await this.#connection.call("conversation_read", args).catch((failure: Failure) => failure);
    if (opening !== this.#openings) return;
    this.#isReading = false;
    if (page instanceof Error) this.#readFailed(page);
    else if (this.#isSameFile(page.file_id)) take(page, this.#view);
  }

  /** With no window there is no topic to say when the cause has gone, so the read is tried again. */
  #readFailed(failure: Failure): void {
    this.#tell(failure);
    if (this.#view || !this.#isActive) return;
    const isClosed = (): boolean => ["closed", "refused"].includes(this.#connection.status.state);
    const timer = isClosed() ? undefined : setTimeout(() => this.#open(), RETRY_MS);
    const stopWatching = this.#connection.onStatus(({ state }) => {
      if (state === "online") this.#open();
      else if (isClosed()) clearTimeout(timer);
    });
    this.#unfollow = () => {
      clearTimeout(timer);
      stopWatching();
    };
  }

  /** Starts again at the end if it is not. */
  #isSameFile(fileId: string): boolean {
    if (!this.#view || this.#view.fileId === fileId) return true;
    this.#options.replaced?.(this.#view);
    this.jump();
    return false;
  }

  /** `latest` is the page or frame that has just arrived. */
  #show(view: View, { start, end, entries }: Stretch, latest: ConversationAppend): void {
    const size = Math.max(view.size, latest.size);
    const queued = latest.end >= size ? (latest.queued ?? []) : view.queued;
    this.#setView({ ...view, start, end, entries: withRewinds(entries, this.#rewinds), size, queued });
  }

  #setView(view: View | undefined): void {
    this.#view = view;
    this.#options.changed(view);
  }

  #tell(failure: Failure | undefined): void {
    // The connection's status already says that, and the window resumes by itself.
    if (!hasCode(failure, "offline")) this.#options.problem?.(failure);
  }
}
