// Every line or entry of a session, once and in order.
//
// A follower is only a position. It takes a topic's frame that begins exactly there, and reads from the
// broker whatever else lies ahead. So an outage, a slow reader and other listeners are all the same case.

import type { Connection } from "./connection.js";
import { Failure, hasCode, mayPass } from "./failure.js";
import type { Routing } from "./streams.js";
import type { ConversationAppend, ConversationReadArgs, TranscriptAppend, TranscriptStart } from "./types.js";

/** Past so many, frames are dropped: the file keeps them for a slow reader. */
const UNREAD_FRAMES = 64;
const PAGE_ENTRIES = 2000;
const RETRY_MS = 1000;

/** Whose conversation: a session's, or that of one of its agents. */
export type Source = Pick<ConversationReadArgs, "sid" | "agent_id"> & Routing;

/** A place in one file. Any page or piece will do. */
export interface Position {
  end: number;
  file_id: string;
}

export interface FollowOptions {
  /** The start of the file by default. */
  from?: "start" | "end" | Position;
  /** Ends the loop, as closing the connection does. */
  signal?: AbortSignal;
  /** The file cannot be read at present, or, without a failure, it can again. The loop waits meanwhile. */
  problem?(failure: Failure | undefined): void;
}

/** What follows the piece before, with no gap and no repeat. */
export type Piece<Append> = Append &
  Position & {
    /** The file was truncated or replaced. Drop what you hold: this piece starts the new one. */
    replaced: boolean;
  };

/** A session's transcript as raw lines, and then each line that it gains. */
export function followTranscript(
  connection: Connection,
  source: Omit<Source, "agent_id">,
  options: FollowOptions = {},
): AsyncGenerator<Piece<TranscriptAppend>, void> {
  const read = (after: number) => connection.call("transcript_read", { ...addressOf(source), after });
  const log = { topic: `transcript:${source.sid}`, to_instance: source.to_instance, read } as const;
  return new Follower<TranscriptAppend>(connection, log, options).pieces();
}

/** A conversation's entries, and then each entry that it gains. */
export function followConversation(
  connection: Connection,
  source: Source,
  options: FollowOptions = {},
): AsyncGenerator<Piece<ConversationAppend>, void> {
  const args = { ...addressOf(source), limit: PAGE_ENTRIES };
  const read = (after: number) => connection.call("conversation_read", { ...args, after });
  const log = { topic: conversationTopic(source), to_instance: source.to_instance, read };
  return new Follower<ConversationAppend>(connection, log, options).pieces();
}

export function conversationTopic({ sid, agent_id }: Source): `conversation:${string}` {
  return agent_id ? `conversation:${sid}/${agent_id}` : `conversation:${sid}`;
}

/** A session's whole row is a source too, and its other fields are no arguments. */
export function addressOf({ sid, agent_id, to_instance }: Source): Source {
  return { sid, agent_id, to_instance };
}

/** What a page and a frame of either kind have in common. */
interface AnyAppend {
  start: number;
  end: number;
}

interface Log<Append> extends Routing {
  topic: `${"transcript" | "conversation"}:${string}`;
  read(after: number): Promise<Append & Position>;
}

class Follower<Append extends AnyAppend> {
  readonly #connection: Connection;
  readonly #log: Log<Append>;
  readonly #options: FollowOptions;
  /** How far the reader has come. Unknown until the first snapshot. */
  #position?: Position;
  /** How far the topic has come. */
  #head?: Position;
  #unread: (Append & Position)[] = [];
  #wasReplaced = false;
  #problem?: Failure;
  #fatal?: Failure;
  #wake?: () => void;

  constructor(connection: Connection, log: Log<Append>, options: FollowOptions) {
    this.#connection = connection;
    this.#log = log;
    this.#options = options;
  }

  async *pieces(): AsyncGenerator<Piece<Append>, void> {
    const stopListening = this.#listen();
    try {
      while (!this.#isOver()) {
        const next = this.#takeUnread() ?? (await this.#readOrWait());
        if (!next || this.#isOver()) continue;
        const replaced = this.#wasReplaced;
        this.#wasReplaced = false;
        this.#position = { end: next.end, file_id: next.file_id };
        yield { ...next, replaced };
      }
    } finally {
      stopListening();
    }
  }

  #listen(): () => void {
    const wake = (): void => this.#wake?.();
    const stopWatching = this.#connection.onStatus(wake);
    this.#options.signal?.addEventListener("abort", wake);
    const unsubscribe = this.#connection.subscribe(this.#log.topic, {
      args: () => ({ to_instance: this.#log.to_instance }),
      opened: () => this.#tell(undefined),
      frame: (data) => this.#receive(data as Append | TranscriptStart),
      failed: (failure) => this.#fail(failure),
      problem: (failure) => this.#tell(failure),
    });
    return () => {
      stopWatching();
      this.#options.signal?.removeEventListener("abort", wake);
      unsubscribe();
    };
  }

  #receive(data: Append | TranscriptStart): void {
    if (!("end" in data)) {
      this.#head = { end: data.size, file_id: data.file_id };
      this.#position ??= this.#firstPosition(this.#head);
    } else if (this.#head) {
      const { file_id } = this.#head;
      this.#head = { end: data.end, file_id };
      this.#unread.push({ ...data, file_id });
      if (this.#unread.length > UNREAD_FRAMES) this.#unread.shift();
    }
    this.#wake?.();
  }

  #firstPosition(head: Position): Position {
    const { from = "start" } = this.#options;
    if (from === "start") return { end: 0, file_id: head.file_id };
    return from === "end" ? head : from;
  }

  /** The frame that continues the position. Those before it are of no more use. */
  #takeUnread(): (Append & Position) | undefined {
    const index = this.#unread.findIndex(
      ({ start, file_id }) => start === this.#position?.end && file_id === this.#position.file_id,
    );
    return this.#unread.splice(0, index + 1).at(-1);
  }

  async #readOrWait(): Promise<(Append & Position) | undefined> {
    const position = this.#position;
    const head = this.#head;
    if (!position || !head) return this.#sleep();
    const isBehind = head.file_id !== position.file_id || head.end > position.end;
    if (!isBehind && !this.#wasReplaced) return this.#sleep();
    try {
      const page = await this.#log.read(position.end);
      this.#tell(undefined);
      return await this.#check(page, position);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.#fail(error);
      return this.#sleep(RETRY_MS);
    }
  }

  /** The page, if it continues the position. */
  async #check(page: Append & Position, position: Position): Promise<(Append & Position) | undefined> {
    if (page.file_id !== position.file_id) {
      this.#wasReplaced ||= position.end > 0;
      this.#position = { end: 0, file_id: page.file_id };
      return undefined;
    }
    if (page.start !== position.end) throw new Failure("invalid_args", "`from` is not at the end of a line.");
    // An empty page means that the topic still speaks of the file before, and will soon catch up.
    return page.end > page.start || this.#wasReplaced ? page : this.#sleep(RETRY_MS);
  }

  /** Until anything happens, or at most `ms`. */
  async #sleep(ms?: number): Promise<undefined> {
    if (this.#isOver()) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      if (ms) timer = setTimeout(resolve, ms);
    });
    clearTimeout(timer);
  }

  #isOver(): boolean {
    const { state, failure } = this.#connection.status;
    if (state === "closed" || this.#options.signal?.aborted) return true;
    if (state === "refused") throw failure;
    if (this.#fatal) throw this.#fatal;
    return false;
  }

  #fail(failure: Failure): void {
    const isWorthWaiting = this.#head ? mayPass(failure) : failure.retryable;
    if (!isWorthWaiting) this.#fatal = failure;
    else if (!hasCode(failure, "offline")) this.#tell(failure);
    this.#wake?.();
  }

  #tell(problem: Failure | undefined): void {
    const isNews = problem?.message !== this.#problem?.message;
    this.#problem = problem;
    if (isNews) this.#options.problem?.(problem);
  }
}
