// A bounded window onto a conversation of any size.
//
// Entries join the window only where their offsets touch it. Whatever does not touch is left with the
// broker and read when the person scrolls there, so neither a reconnect nor a race can skip or repeat one.

import { signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { broker, hasCode, type Routing } from "../broker/broker";
import type {
  ConversationAppend,
  ConversationEntry,
  ConversationReadArgs,
  ConversationReadResult,
} from "../protocol/types";
import { type EntryOf, first, is, join, last, type Stretch, withRewinds } from "./stretch";

const WINDOW_ENTRIES = 240;
const PAGE_ENTRIES = 40;
const RETRY_MS = 2000;

export type Source = Pick<ConversationReadArgs, "sid" | "agent_id"> & Routing;

type Anchor = Pick<ConversationReadArgs, "before" | "after">;

export interface View extends Stretch {
  /** The end of the file, which may lie far beyond the window's. */
  size: number;
  fileId: string;
  /** The prompts that waited to be delivered at the end of the file. */
  queued: ConversationEntry[];
}

/** The entry at the top of the screen, and how far below that edge it begins. */
export interface Place {
  key: string;
  top: number;
}

export class Feed {
  readonly view = signal<View | undefined>(undefined);
  readonly error = signal<Error | undefined>(undefined);
  readonly wasReplaced = signal(false);
  /** Whether the person is at the end, so that old entries may give way to new ones. */
  readonly following = signal(true);
  /** The folds that the person opened or closed, by entry. */
  readonly folds = new Map<string, boolean>();
  place?: Place;

  readonly #source: Source;
  #openAt?: number;
  /** Counts the windows opened, so that a page read for an earlier one is dropped. */
  #openings = 0;
  #reading = false;
  #active = false;
  /** How far the topic has come. A page may reach further, but only the topic tells of rewinds. */
  #followedTo = 0;
  #rewinds: EntryOf<"rewind">[] = [];
  #unfollow?: () => void;

  constructor(source: Source, openAt?: number) {
    this.#source = source;
    this.#openAt = openAt;
    this.following.value = openAt === undefined;
  }

  /** Opens the conversation, or carries on where `pause` or an error left it. */
  resume(): void {
    this.#active = true;
    this.#unfollow?.();
    this.error.value = undefined;
    if (this.view.peek()) this.#follow();
    else this.#open();
  }

  pause(): void {
    this.#active = false;
    this.#unfollow?.();
  }

  /** Drops the window and opens another, at an offset or else at the end. */
  jump(offset?: number): void {
    this.#openings++;
    this.#reading = false;
    this.#openAt = offset;
    this.place = undefined;
    this.following.value = offset === undefined;
    this.view.value = undefined;
    this.resume();
  }

  toEnd(): void {
    const view = this.view.peek();
    if (view && view.end >= view.size) this.following.value = true;
    else this.jump();
  }

  older(): void {
    this.#read({ before: this.view.peek()?.start }, (page, view) => {
      if (page.end !== view?.start) return;
      this.#show(view, first(join(page, view), WINDOW_ENTRIES), page);
    });
  }

  newer(): void {
    this.#read({ after: this.view.peek()?.end }, (page, view) => {
      if (page.start !== view?.end) return;
      this.#show(view, last(join(view, page), WINDOW_ENTRIES), page);
    });
  }

  /** An entry with none of its text cut. */
  async whole(entry: ConversationEntry): Promise<ConversationEntry> {
    const result = await broker.call("conversation_entry_read", this.#naming(entry));
    return result.entry;
  }

  /** One of an entry's images, as an address. */
  async image(entry: ConversationEntry, image: number): Promise<string> {
    const { media_type, base64 } = await broker.call("conversation_image_read", {
      ...this.#naming(entry),
      image,
    });
    return `data:${media_type};base64,${base64}`;
  }

  #naming({ offset, part }: ConversationEntry): Source & { offset: number; part?: number; file_id?: string } {
    return { ...this.#source, offset, part, file_id: this.view.peek()?.fileId };
  }

  #open(): void {
    this.#read({ after: this.#openAt }, (page) => {
      const { start, end, entries, size, file_id, queued = [] } = page;
      this.#followedTo = size;
      this.#rewinds = [];
      this.error.value = undefined;
      this.view.value = { start, end, entries, size, fileId: file_id, queued };
      this.#follow();
    });
  }

  #follow(): void {
    this.#unfollow?.();
    if (!this.#active) return;
    const { sid, agent_id, to_instance } = this.#source;
    this.#unfollow = broker.subscribe("conversation", agent_id ? `${sid}/${agent_id}` : sid, {
      args: () => ({ from: this.#followedTo, file_id: this.view.peek()?.fileId, to_instance }),
      opened: () => this.#fail(undefined),
      frame: (data) => ("entries" in data ? this.#append(data) : this.#isSameFile(data.file_id)),
      failed: (error) => this.#fail(error),
      problem: (error) => this.#fail(error),
    });
  }

  #append(frame: ConversationAppend): void {
    const view = this.view.peek();
    if (!view) return;
    this.#followedTo = frame.end;
    this.#rewinds.push(...frame.entries.filter((entry) => is(entry, "rewind")));

    const following = this.following.peek();
    const touches = frame.start <= view.end && view.end < frame.end;
    if (!touches || (!following && view.entries.length >= WINDOW_ENTRIES)) {
      this.#show(view, view, frame);
      return;
    }
    const news = { ...frame, entries: frame.entries.filter(({ offset }) => offset >= view.end) };
    const keep = following ? last : first;
    this.#show(view, keep(join(view, news), WINDOW_ENTRIES), frame);
  }

  async #read(anchor: Anchor, take: (page: ConversationReadResult, view?: View) => void): Promise<void> {
    if (this.#reading) return;
    this.#reading = true;
    const opening = this.#openings;
    const args = { ...this.#source, ...anchor, limit: PAGE_ENTRIES };
    const page = await broker.call("conversation_read", args).catch((error: Error) => error);
    if (opening !== this.#openings) return;
    this.#reading = false;
    if (page instanceof Error) this.#readFailed(page);
    else if (this.#isSameFile(page.file_id)) take(page, this.view.peek());
  }

  /** With no window there is no topic to say when the cause has gone, so the read is tried again. */
  #readFailed(error: Error): void {
    this.#fail(error);
    if (this.view.peek() || !this.#active) return;
    const timer = setTimeout(() => this.#open(), RETRY_MS);
    this.#unfollow = () => clearTimeout(timer);
  }

  /** Starts again at the end if it is not. */
  #isSameFile(fileId: string): boolean {
    const view = this.view.peek();
    if (!view || view.fileId === fileId) return true;
    this.wasReplaced.value = view.size > 0;
    this.folds.clear();
    this.jump();
    return false;
  }

  /** `latest` is the page or frame that has just arrived. */
  #show(view: View, { start, end, entries }: Stretch, latest: ConversationAppend): void {
    const size = Math.max(view.size, latest.size);
    const queued = latest.end >= size ? (latest.queued ?? []) : view.queued;
    this.view.value = { ...view, start, end, entries: withRewinds(entries, this.#rewinds), size, queued };
  }

  #fail(error: Error | undefined): void {
    // The page already says that it is offline, and resumes by itself.
    if (!hasCode(error, "offline")) this.error.value = error;
  }
}

export const FeedContext = createContext<Feed | undefined>(undefined);

/** The feed of the conversation that a component is drawn in. */
export function useFeed(): Feed {
  const feed = useContext(FeedContext);
  if (!feed) throw new Error("An entry was drawn outside a conversation.");
  return feed;
}
