// A stretch of network on loopback. It can be slow, and can lose its connections without telling either end.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Bed } from "./bed";

const PACKET_BYTES = 1400;
/** Of IP and TCP. */
const HEADER_BYTES = 52;

/** One direction of the link, which all connections share. */
class Line {
  #freeAt = 0;

  /** When a packet that is handed over now has been sent. */
  send(bytes: number, bitsPerSecond: number): number {
    const sendingMs = ((bytes + HEADER_BYTES) * 8000) / bitsPerSecond;
    this.#freeAt = Math.max(this.#freeAt, performance.now()) + sendingMs;
    return this.#freeAt;
  }
}

export class Relay {
  /** Where it listens. */
  address = "";
  /** Where it leads, if not to the bed's plain address. */
  target?: string;
  bitsPerSecond = Number.POSITIVE_INFINITY;
  roundTripMs = 0;
  /** While set, a new connection is accepted and leads nowhere. */
  isDown = false;
  /** While set, a new connection is reset. */
  isRefusing = false;
  readonly #up = new Line();
  readonly #down = new Line();
  readonly #sockets: Socket[] = [];
  #held: Socket[] = [];
  #flowing: Socket[] = [];

  static async to(bed: Bed): Promise<Relay> {
    const relay = new Relay();
    const server = createServer((client) => relay.#accept(client, relay.target ?? bed.address));
    await once(server.listen(0, "127.0.0.1"), "listening");
    relay.address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    bed.beforeClearing(() => {
      server.close();
      for (const socket of relay.#sockets) socket.destroy();
    });
    return relay;
  }

  /** The connections that are open stay so, and carry nothing. */
  silence(): void {
    for (const socket of this.#flowing) socket.pause();
    this.#held.push(...this.#flowing);
    this.#flowing = [];
  }

  /** What was silenced was only delayed. */
  release(): void {
    for (const socket of this.#held) socket.resume();
    this.#flowing.push(...this.#held);
    this.#held = [];
  }

  /** Closes the connections that have not been silenced. */
  closeFlowing(): void {
    for (const socket of this.#flowing) socket.destroy();
    this.#flowing = [];
  }

  #accept(client: Socket, target: string): void {
    this.#keep(client);
    if (this.isRefusing) client.resetAndDestroy();
    if (this.isRefusing || this.isDown) return;
    const { port, hostname } = new URL(`http://${target}`);
    const server = this.#keep(connect(Number(port), hostname));
    // Loopback has done TCP's handshake at once, so its round trip is paid here.
    this.#join(client, server, this.#up, performance.now() + this.roundTripMs);
    this.#join(server, client, this.#down, 0);
  }

  #join(from: Socket, to: Socket, line: Line, notBefore: number): void {
    let delivered: Promise<unknown> = Promise.resolve();
    const deliver = (bytes: number, arrive: () => unknown): void => {
      const arrivesAt = Math.max(line.send(bytes, this.bitsPerSecond), notBefore) + this.roundTripMs / 2;
      delivered = delivered.then(async () => {
        if (arrivesAt > performance.now()) await sleep(arrivesAt - performance.now());
        arrive();
      });
    };
    from.on("data", (data: Buffer) => {
      for (let at = 0; at < data.length; at += PACKET_BYTES) {
        const packet = data.subarray(at, at + PACKET_BYTES);
        deliver(packet.length, () => to.write(packet));
      }
    });
    from.on("close", () => this.#held.includes(from) || deliver(0, () => to.end()));
    this.#flowing.push(from);
  }

  #keep(socket: Socket): Socket {
    this.#sockets.push(socket);
    return socket.setNoDelay().on("error", () => {});
  }
}
