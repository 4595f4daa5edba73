// One WebSocket to the broker: matches replies to calls, hands out topic frames, and reconnects.

import { signal } from "@preact/signals";
import type { ErrorCode, HelloResult, Ops, TopicSubscribeArgs, Topics, WireError } from "./types";

const FIRST_RETRY_MS = 100;
const LONGEST_RETRY_MS = 2000;
/** A socket that is silent for one period is pinged, and after two it is taken for lost. */
const SILENCE_MS = 10_000;
const PASSING_ERRORS = ["instance_unreachable", "internal_error", "session_not_found", "workspace_not_found"];

export type ConnectionState = "signed-out" | "connecting" | "online" | "offline" | "refused";

/** Names the broker that must answer, where a mesh has several. */
export interface Routing {
  to_instance?: string;
}

export class Failure extends Error {
  readonly code: ErrorCode | "offline";

  constructor(code: Failure["code"], message: string) {
    super(message);
    this.code = code;
  }
}

export interface Listener<Data> {
  /** Asked at every subscribe, so that a stream can resume where it stopped. */
  args?(): Partial<TopicSubscribeArgs> & Routing;
  opened?(): void;
  frame(data: Data, instance: string): void;
  failed?(error: Error): void;
}

interface Subscription {
  listener: Listener<never>;
  /** Frames before the subscribe's reply belong to an earlier stream. */
  open: boolean;
  retry?: ReturnType<typeof setTimeout>;
}

interface Frame {
  request_id?: string;
  error?: WireError;
  topic?: string;
  instance: string;
  data: never;
}

const offline = (): Failure => new Failure("offline", "The broker is not connected.");

export class Connection {
  readonly state = signal<ConnectionState>("signed-out");
  /** A new object at every reconnect. */
  readonly hello = signal<HelloResult | undefined>(undefined);

  #token = "";
  #socket?: WebSocket;
  #timer?: ReturnType<typeof setTimeout>;
  #retryMs = FIRST_RETRY_MS;
  #servedBeforeAttempt = false;
  #lastId = 0;
  readonly #calls = new Map<string, (reply: Frame | Failure) => void>();
  readonly #topics = new Map<string, Subscription>();

  open(token: string): void {
    this.#drop();
    this.#token = token;
    this.#servedBeforeAttempt = false;
    // Other characters cannot stand in a subprotocol's name.
    const usable = /^[\w.~-]+$/.test(token);
    this.state.value = usable ? "connecting" : "refused";
    if (usable) this.#dial();
  }

  call<Op extends keyof Ops>(op: Op, args: Ops[Op]["args"] & Routing): Promise<Ops[Op]["result"]> {
    return new Promise((resolve, reject) => {
      if (this.#socket?.readyState !== WebSocket.OPEN) return reject(offline());
      const request_id = String(++this.#lastId);
      this.#calls.set(request_id, (reply) => {
        if (reply instanceof Failure) reject(reply);
        else if (reply.error) reject(new Failure(reply.error.code, reply.error.msg));
        else resolve(reply as Ops[Op]["result"]);
      });
      this.#socket.send(JSON.stringify({ ...args, op, request_id }));
    });
  }

  /** Follows a topic across reconnects until the returned function is called. A topic has one listener. */
  subscribe<Family extends keyof Topics>(
    family: Family,
    parameter: string | undefined,
    listener: Listener<Topics[Family]>,
  ): () => void {
    const topic = parameter === undefined ? family : `${family}:${parameter}`;
    const subscription: Subscription = { listener, open: false };
    this.#topics.set(topic, subscription);
    this.#ask(topic, subscription);
    return () => {
      if (this.#topics.get(topic) !== subscription) return;
      this.#topics.delete(topic);
      // It fails only without a connection, and then there is no stream to end.
      this.call("topic_unsubscribe", { topic }).catch(() => {});
    };
  }

  async #ask(topic: string, subscription: Subscription): Promise<void> {
    if (this.state.peek() !== "online" || this.#topics.get(topic) !== subscription) return;
    clearTimeout(subscription.retry);
    subscription.open = false;
    try {
      await this.call("topic_subscribe", { ...subscription.listener.args?.(), topic });
      subscription.open = true;
      subscription.listener.opened?.();
    } catch (error) {
      if (!(error instanceof Failure) || error.code === "offline") return;
      subscription.listener.failed?.(error);
      // A broker that has just started may not have met the rest of its mesh yet.
      if (PASSING_ERRORS.includes(error.code)) {
        subscription.retry = setTimeout(() => this.#ask(topic, subscription), LONGEST_RETRY_MS);
      }
    }
  }

  #dial(): void {
    const address = new URL("ws", location.href).href.replace(/^http/, "ws");
    const socket = new WebSocket(address, ["ccmsg.v1", `ccmsg.token.${this.#token}`]);
    this.#socket = socket;
    socket.onopen = () => this.#greet();
    socket.onclose = () => this.#lost();
    socket.onmessage = ({ data }: MessageEvent<string>) => this.#receive(JSON.parse(data));
    this.#watchSilence();
  }

  async #greet(): Promise<void> {
    this.#servedBeforeAttempt = false;
    try {
      const hello = await this.call("hello", { role: "user", protocol_version: 2 });
      this.#retryMs = FIRST_RETRY_MS;
      this.state.value = "online";
      for (const [topic, subscription] of this.#topics) this.#ask(topic, subscription);
      this.hello.value = hello;
    } catch (error) {
      if (error instanceof Failure && error.code === "offline") return;
      this.#drop();
      this.state.value = "refused";
    }
  }

  #receive(frame: Frame): void {
    this.#watchSilence();
    if (frame.request_id) {
      this.#calls.get(frame.request_id)?.(frame);
      this.#calls.delete(frame.request_id);
    } else if (frame.topic) {
      const subscription = this.#topics.get(frame.topic);
      if (subscription?.open) subscription.listener.frame(frame.data, frame.instance);
    }
  }

  #watchSilence(): void {
    this.#after(SILENCE_MS, () => {
      this.call("instance_ping", {}).catch(() => {});
      this.#after(SILENCE_MS, () => this.#lost());
    });
  }

  /** A page cannot see why an upgrade failed. If the broker served HTTP before and after, it refused. */
  async #lost(): Promise<void> {
    this.#drop();
    if (this.state.peek() === "online") this.state.value = "offline";
    const probe = fetch(".", { method: "HEAD", cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) });
    const served = await probe.then((reply) => reply.ok).catch(() => false);
    if (this.#socket) return;
    if (served && this.#servedBeforeAttempt) {
      this.state.value = "refused";
      return;
    }
    this.#servedBeforeAttempt = served;
    if (!served) this.state.value = "offline";
    this.#after(this.#retryMs, () => this.#dial());
    this.#retryMs = Math.min(this.#retryMs * 2, LONGEST_RETRY_MS);
  }

  #drop(): void {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = undefined;
    for (const settle of this.#calls.values()) settle(offline());
    this.#calls.clear();
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }
}

export const broker = new Connection();
