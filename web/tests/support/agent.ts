// Plays a live workspace's agent, as a plain client of the protocol.

import { randomUUID } from "node:crypto";
import { EventEmitter, on, once } from "node:events";
import type { TestContext } from "node:test";
import type { LiveRequest, LiveWebProposal, Ops } from "ccmsg-client";
import { WebSocket } from "ws";
import type { Bed } from "./bed";

const workspace = "site";

export class Agent {
  readonly #socket: WebSocket;
  readonly #events = new EventEmitter();
  #requests: LiveRequest[] = [];
  #taken = -1;

  static async attach(t: TestContext, bed: Bed, agent_name = "Helper"): Promise<Agent> {
    const agent = new Agent(new WebSocket(`ws://${bed.address}/ws`, [`ccmsg.token.${bed.token}`]));
    t.after(() => agent.leave());
    await once(agent.#socket, "open");
    await agent.call("hello", { role: "session", protocol_version: 2, sid: randomUUID() });
    await agent.call("live_attach", { workspace, agent_name });
    await agent.call("topic_subscribe", { topic: `live_requests:${workspace}` });
    return agent;
  }

  constructor(socket: WebSocket) {
    this.#socket = socket;
    socket.on("message", (text) => {
      const frame = JSON.parse(String(text));
      if (frame.data) this.#requests = frame.data.requests;
      this.#events.emit(frame.request_id ?? "requests", frame);
    });
  }

  leave(): void {
    this.#socket.terminate();
  }

  async call<Op extends keyof Ops>(op: Op, args: Ops[Op]["args"]): Promise<Ops[Op]["result"]> {
    const request_id = randomUUID();
    this.#socket.send(JSON.stringify({ ...args, op, request_id }));
    const [reply] = await once(this.#events, request_id);
    if (!reply.ok) throw new Error(`${op}: ${reply.error.msg}`);
    return reply;
  }

  async nextRequest(): Promise<LiveRequest> {
    const changes = on(this.#events, "requests", { signal: AbortSignal.timeout(20_000) });
    for (;;) {
      const request = this.#requests.find(({ seq }) => seq > this.#taken);
      if (request) {
        this.#taken = request.seq;
        await changes.return?.();
        return request;
      }
      await changes.next();
    }
  }

  /** Answers the next request with these texts, by label. */
  async rewrite(texts: Record<string, string>): Promise<LiveRequest> {
    const request = await this.nextRequest();
    const variants = Object.entries(texts).map(([label, markdown]) => ({ label, markdown }));
    await this.call("live_submit_markdown", { ...answering(request), variants });
    return request;
  }

  async restyle(variants: LiveWebProposal[]): Promise<LiveRequest> {
    const request = await this.nextRequest();
    await this.call("live_submit_web", { ...answering(request), variants });
    return request;
  }

  /** The fields of a variant that replace one text in a file with another. */
  async patch(path: string, from: string, to: string): Promise<Omit<LiveWebProposal, "label">> {
    const { content = "", sha256 } = await this.call("live_snapshot", { workspace, path });
    const files = [{ path, content: content.replace(from, to) }];
    return { candidate_source_patch: { summary: `Changes ${path}`, files }, base_files: [{ path, sha256 }] };
  }
}

export function answering({ live_request_id, preview_id }: LiveRequest): {
  workspace: string;
  live_request_id: string;
  preview_id: string;
} {
  return { workspace, live_request_id, preview_id };
}
