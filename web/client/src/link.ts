// One socket's life: the greeting, calls matched to their replies, and noticing that it has gone silent.

import { Failure, failureOf } from "./failure.js";
import type { Socket, Transport } from "./transport.js";
import type { HelloResult, InstanceId, Ops, WireError } from "./types.js";

/** A socket that is silent for one period is pinged, and after two it is taken for lost. */
const SILENCE_MS = 10_000;

/** A topic's value, or a problem with it. */
export interface TopicFrame {
  ev: string;
  topic: string;
  instance: InstanceId;
  data?: unknown;
  error?: WireError;
}

interface Reply {
  ok: boolean;
  request_id: string;
  error?: WireError;
}

/** None is called after `close` or `ended`. */
export interface LinkEvents {
  greeted(hello: HelloResult): void;
  /** Anything at all has arrived. */
  heard(): void;
  topic(frame: TopicFrame): void;
  ended(failure: Failure): void;
}

export class Link {
  readonly #address: string;
  readonly #events: LinkEvents;
  readonly #socket: Socket;
  readonly #calls = new Map<string, (reply: Reply | Failure) => void>();
  #silence?: ReturnType<typeof setTimeout>;
  #isClosed = false;
  #lastId = 0;

  constructor(transport: Transport, events: LinkEvents) {
    this.#address = transport.address;
    this.#events = events;
    this.#socket = transport.dial({
      opened: () => this.#greet(),
      line: (text) => this.#receive(text),
      closed: (cause) => this.#lose(cause),
    });
    this.#loseAfterSilence();
  }

  /** `accepted` runs before any later frame is handed out, which code after an `await` need not. */
  call<Op extends keyof Ops>(
    op: Op,
    args: Ops[Op]["args"],
    accepted?: (result: Ops[Op]["result"]) => void,
  ): Promise<Ops[Op]["result"]> {
    return new Promise((resolve, reject) => {
      const id = String(++this.#lastId);
      this.#socket.send(JSON.stringify({ ...args, op, request_id: id }));
      this.#calls.set(id, (reply) => {
        if (reply instanceof Failure) return reject(reply);
        const { ok: _ok, request_id: _id, ...result } = reply;
        if (!reply.ok && reply.error) return reject(failureOf(reply.error));
        accepted?.(result as Ops[Op]["result"]);
        resolve(result as Ops[Op]["result"]);
      });
    });
  }

  /** Has a living broker say something. */
  ping(): void {
    this.call("instance_ping", {}).catch(() => {});
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#silence);
    this.#socket.close();
    const unanswered = new Failure("offline", "The connection was lost before the broker answered.");
    for (const settle of this.#calls.values()) settle(unanswered);
    this.#calls.clear();
  }

  #greet(): void {
    if (this.#isClosed) return;
    const greeting = this.call("hello", { role: "user", protocol_version: 2 }, this.#events.greeted);
    greeting.catch((failure: Failure) => this.#end(failure));
  }

  #receive(text: string): void {
    if (this.#isClosed) return;
    const frame = parse(text);
    if (!frame) {
      this.#lose("what answers there is no broker");
      return;
    }
    this.#pingAfterSilence();
    this.#events.heard();
    if ("request_id" in frame) {
      const settle = this.#calls.get(frame.request_id);
      this.#calls.delete(frame.request_id);
      settle?.(frame);
    } else if (frame.topic && !this.#isClosed) {
      this.#events.topic(frame);
    }
  }

  #pingAfterSilence(): void {
    if (this.#isClosed) return;
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => {
      this.ping();
      this.#loseAfterSilence();
    }, SILENCE_MS);
  }

  #loseAfterSilence(): void {
    this.#silence = setTimeout(() => this.#lose("timed out"), SILENCE_MS);
  }

  #lose(cause: string | undefined): void {
    const because = cause ? ` (${cause})` : "";
    this.#end(new Failure("offline", `No broker answers at ${this.#address}${because}.`));
  }

  #end(failure: Failure): void {
    if (this.#isClosed) return;
    this.close();
    this.#events.ended(failure);
  }
}

function parse(text: string): Reply | TopicFrame | undefined {
  try {
    const frame = JSON.parse(text);
    return frame && typeof frame === "object" ? frame : undefined;
  } catch {
    return undefined;
  }
}
