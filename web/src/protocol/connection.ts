// One WebSocket to a broker: matches replies to calls, hands out topic frames, and reconnects.
// Nothing in this folder knows of Preact or of the page.

import { Failure, hasCode } from "./failure";
import { type Listener, type Routing, Streams } from "./streams";
import type { HelloResult, Ops, Topics, WireError } from "./types";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2000;
/** A socket that is silent for one period is pinged, and after two it is taken for lost. */
const SILENCE_MS = 10_000;
/** Other characters cannot stand in a subprotocol's name, so no broker has issued such a token. */
const TOKEN = /^[\w.~-]+$/;

export type ConnectionState = "closed" | "connecting" | "online" | "offline" | "refused";

/** What the broker would not accept: the token, the page's origin, or the token's use by a person. */
export type Refusal = "token" | "origin" | "role";

export interface ConnectionStatus {
  state: ConnectionState;
  /** The latest greeting, kept while offline. A new object at every reconnect. */
  hello?: HelloResult;
  refusal?: Refusal;
}

interface Frame {
  ev?: string;
  request_id?: string;
  error?: WireError;
  topic?: string;
  instance: string;
  data: never;
}

export class Connection {
  readonly #address: URL;
  readonly #onStatus: (status: ConnectionStatus) => void;
  readonly #calls = new Map<string, (reply: Frame | Failure) => void>();
  readonly #streams = new Streams({
    subscribe: (args, accepted) => this.#send("topic_subscribe", args, accepted),
    unsubscribe: (topic) => this.call("topic_unsubscribe", { topic }),
  });
  #status: ConnectionStatus = { state: "closed" };
  #token = "";
  #socket?: WebSocket;
  #timer?: ReturnType<typeof setTimeout>;
  #probe?: AbortController;
  #retryMs = FIRST_RETRY_MS;
  #lastId = 0;

  /** `address` is the broker's `/ws`, as an `http` or `https` URL. */
  constructor(address: URL, onStatus: (status: ConnectionStatus) => void) {
    this.#address = address;
    this.#onStatus = onStatus;
  }

  open(token: string): void {
    this.#drop();
    this.#token = token;
    if (!TOKEN.test(token)) {
      this.#report({ state: "refused", refusal: "token" });
      return;
    }
    this.#report({ state: "connecting" });
    this.#dial();
  }

  close(): void {
    this.#drop();
    this.#token = "";
    this.#report({ state: "closed" });
  }

  /** Sent once, and never again after a lost connection. */
  call<Op extends keyof Ops>(op: Op, args: Ops[Op]["args"] & Routing): Promise<Ops[Op]["result"]> {
    return this.#send(op, args);
  }

  /** Follows a topic across reconnects until the returned function is called. */
  subscribe<Family extends keyof Topics>(
    family: Family,
    parameter: string | undefined,
    listener: Listener<Topics[Family]>,
  ): () => void {
    return this.#streams.add(parameter === undefined ? family : `${family}:${parameter}`, listener);
  }

  #send<Op extends keyof Ops>(
    op: Op,
    args: Ops[Op]["args"],
    accepted?: () => void,
  ): Promise<Ops[Op]["result"]> {
    if (this.#status.state !== "online" && op !== "hello") {
      return Promise.reject(new Failure("offline", "The broker is not connected."));
    }
    return new Promise((resolve, reject) => {
      const request_id = String(++this.#lastId);
      this.#calls.set(request_id, (reply) => {
        if (reply instanceof Failure) return reject(reply);
        if (reply.error) return reject(failureOf(reply.error));
        accepted?.();
        resolve(reply as Ops[Op]["result"]);
      });
      this.#socket?.send(JSON.stringify({ ...args, op, request_id }));
    });
  }

  #dial(): void {
    const address = this.#address.href.replace(/^http/, "ws");
    const socket = new WebSocket(address, ["ccmsg.v1", `ccmsg.token.${this.#token}`]);
    this.#socket = socket;
    socket.onopen = () => this.#greet();
    socket.onclose = () => this.#lost();
    socket.onmessage = ({ data }: MessageEvent<string>) => this.#receive(JSON.parse(data));
    this.#watchSilence();
  }

  async #greet(): Promise<void> {
    try {
      const hello = await this.#send("hello", { role: "user", protocol_version: 2 });
      this.#retryMs = FIRST_RETRY_MS;
      this.#status = { state: "online", hello };
      this.#streams.restartAll();
      this.#onStatus(this.#status);
    } catch (error) {
      if (hasCode(error, "forbidden")) this.#refused("role");
      else if (!hasCode(error, "offline")) this.#lost();
    }
  }

  #receive(frame: Frame): void {
    this.#watchSilence();
    if (frame.request_id) {
      this.#calls.get(frame.request_id)?.(frame);
      this.#calls.delete(frame.request_id);
    } else if (frame.topic) {
      for (const listener of this.#streams.listenersOf(frame.topic)) {
        if (frame.ev === "topic") listener.frame(frame.data, frame.instance);
        else if (frame.ev === "topic_problem")
          listener.problem?.(frame.error && failureOf(frame.error), frame.instance);
      }
    }
  }

  #watchSilence(): void {
    this.#after(SILENCE_MS, () => {
      this.call("instance_ping", {}).catch(() => {});
      this.#after(SILENCE_MS, () => this.#lost());
    });
  }

  async #lost(): Promise<void> {
    const wasOnline = this.#status.state === "online";
    this.#drop();
    if (!wasOnline) {
      const probe = new AbortController();
      this.#probe = probe;
      const refusal = await askForRefusal(this.#address, this.#token, probe.signal);
      if (probe.signal.aborted) return;
      if (refusal) return this.#refused(refusal);
    }
    this.#report({ state: "offline", hello: this.#status.hello });
    this.#after(this.#retryMs, () => this.#dial());
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  #refused(refusal: Refusal): void {
    this.#drop();
    this.#report({ state: "refused", refusal });
  }

  #drop(): void {
    clearTimeout(this.#timer);
    this.#probe?.abort();
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = undefined;
    const unanswered = new Failure("offline", "The connection was lost before the broker answered.");
    for (const settle of this.#calls.values()) settle(unanswered);
    this.#calls.clear();
  }

  #report(status: ConnectionStatus): void {
    this.#status = status;
    this.#onStatus(status);
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }
}

function failureOf(error: WireError): Failure {
  return new Failure(error.code, error.msg, error.retryable);
}

/**
 * A browser hides why an upgrade failed, so the same question is put over HTTP, as a POST because that
 * carries the origin. Only the broker's own header counts: a proxy answers 401 and 403 too.
 */
async function askForRefusal(address: URL, token: string, cancel: AbortSignal): Promise<Refusal | undefined> {
  const reply = await fetch(address, {
    method: "POST",
    headers: { Authorization: `Bearer ${token}` },
    referrerPolicy: "origin",
    signal: AbortSignal.any([cancel, AbortSignal.timeout(SILENCE_MS)]),
  }).catch(() => undefined);
  const refusal = reply?.headers.get("Ccmsg-Refused");
  return refusal === "token" || refusal === "origin" ? refusal : undefined;
}
