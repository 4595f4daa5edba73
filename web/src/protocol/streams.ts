// The topics that a connection follows. The broker sends a topic once, however many listen to it here.

import { Failure, hasCode } from "./failure";
import type { InstanceId, TopicSubscribeArgs } from "./types";

const RETRY_MS = 2000;

/** Names the broker that must answer, where a mesh has several. */
export interface Routing {
  to_instance?: string;
}

export type StreamArgs = Omit<TopicSubscribeArgs, "topic"> & Routing;

export interface Listener<Data> {
  /**
   * Asked each time the stream starts, so that it can resume. It starts at the earliest `from` of its
   * listeners, so one that is ahead is handed again what it already has.
   */
  args?(): StreamArgs;
  /** The stream has started, or started again. A snapshot follows. */
  opened?(): void;
  frame(data: Data, instance: InstanceId): void;
  /** The stream could not be started. It is tried again if the error is retryable, and after a reconnect. */
  failed?(error: Failure): void;
  /** An instance cannot tell the topic's value, or, without an error, it can again. */
  problem?(error: Failure | undefined, instance: InstanceId): void;
}

interface Stream {
  listeners: Set<Listener<never>>;
  /** Frames before the latest subscribe's reply belong to an earlier start. */
  open: boolean;
  starts: number;
  retry?: ReturnType<typeof setTimeout>;
}

export interface Requests {
  /** `accepted` runs before any later frame is handed out, which code after an `await` need not. */
  subscribe(args: TopicSubscribeArgs & Routing, accepted: () => void): Promise<unknown>;
  unsubscribe(topic: string): Promise<unknown>;
}

export class Streams {
  readonly #requests: Requests;
  readonly #streams = new Map<string, Stream>();

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  /** Returns the function that removes the listener. */
  add(topic: string, listener: Listener<never>): () => void {
    const stream = this.#streams.get(topic) ?? { listeners: new Set(), open: false, starts: 0 };
    this.#streams.set(topic, stream);
    stream.listeners.add(listener);
    // Starting again is what gets the newcomer a snapshot.
    this.#start(topic, stream);
    return () => {
      if (!stream.listeners.delete(listener) || stream.listeners.size > 0) return;
      clearTimeout(stream.retry);
      this.#streams.delete(topic);
      // It fails only without a connection, and then there is no stream to end.
      this.#requests.unsubscribe(topic).catch(() => {});
    };
  }

  restartAll(): void {
    for (const [topic, stream] of this.#streams) this.#start(topic, stream);
  }

  /** Who is to hear a frame of this topic. */
  listenersOf(topic: string): Listener<never>[] {
    const stream = this.#streams.get(topic);
    return stream?.open ? [...stream.listeners] : [];
  }

  async #start(topic: string, stream: Stream): Promise<void> {
    clearTimeout(stream.retry);
    stream.open = false;
    const start = ++stream.starts;
    function accepted(): void {
      if (start !== stream.starts) return;
      stream.open = true;
      for (const listener of [...stream.listeners]) listener.opened?.();
    }
    try {
      await this.#requests.subscribe({ ...earliestArgs(stream), topic }, accepted);
    } catch (error) {
      const isCurrent = start === stream.starts && stream.listeners.size > 0;
      if (!isCurrent || !(error instanceof Failure) || hasCode(error, "offline")) return;
      if (error.retryable) stream.retry = setTimeout(() => this.#start(topic, stream), RETRY_MS);
      for (const listener of [...stream.listeners]) listener.failed?.(error);
    }
  }
}

/** Among equals the newest listener's, which also decides the instance. */
function earliestArgs(stream: Stream): StreamArgs {
  const position = (args: StreamArgs): number => args.from ?? Number.POSITIVE_INFINITY;
  const all = [...stream.listeners].map((listener) => listener.args?.() ?? {});
  return all.reduce((earliest, args) => (position(args) <= position(earliest) ? args : earliest));
}
