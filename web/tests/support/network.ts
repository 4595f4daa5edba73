// A relay on loopback that stands for a phone's network: it can be slow, and it can change under the phone.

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
    this.#freeAt =
      Math.max(this.#freeAt, performance.now()) + ((bytes + HEADER_BYTES) * 8000) / bitsPerSecond;
    return this.#freeAt;
  }
}

export class Network {
  port = 0;
  /** The port on loopback that it leads to. */
  target = 0;
  bitsPerSecond = Number.POSITIVE_INFINITY;
  roundTripMs = 0;
  /** While it is down, new connections are reset. */
  isDown = false;
  readonly #up = new Line();
  readonly #down = new Line();
  readonly #sockets = new Set<Socket>();
  readonly #silenced = new WeakSet<Socket>();

  static async start(bed: Bed): Promise<Network> {
    const network = new Network();
    const server = createServer({ noDelay: true }, (socket) => network.#accept(socket));
    await once(server.listen(0, "127.0.0.1"), "listening");
    network.port = (server.address() as AddressInfo).port;
    bed.beforeClearing(() => {
      server.close();
      network.closeAll();
    });
    return network;
  }

  /** As after sleep or a change of network: the open connections carry nothing more, and nobody is told. */
  silence(): void {
    for (const socket of this.#sockets) this.#silenced.add(socket);
  }

  /** Closes those that have not been silenced. */
  closeHeard(): void {
    for (const socket of this.#sockets) if (!this.#silenced.has(socket)) socket.destroy();
  }

  closeAll(): void {
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(near: Socket): void {
    if (this.isDown) {
      near.resetAndDestroy();
      return;
    }
    const far = connect({ host: "127.0.0.1", port: this.target, noDelay: true });
    // Loopback has done TCP's handshake at once, so its round trip is paid here.
    this.#carry(near, far, this.#up, performance.now() + this.roundTripMs);
    this.#carry(far, near, this.#down, 0);
  }

  #carry(from: Socket, to: Socket, line: Line, notBefore: number): void {
    let delivered: Promise<unknown> = Promise.resolve();
    const deliver = (bytes: number, arrive: () => unknown): void => {
      if (this.#silenced.has(from)) return;
      const arrivesAt = Math.max(line.send(bytes, this.bitsPerSecond), notBefore) + this.roundTripMs / 2;
      delivered = delivered.then(async () => {
        if (arrivesAt > performance.now()) await sleep(arrivesAt - performance.now());
        arrive();
      });
    };
    this.#sockets.add(from);
    from.on("data", (data: Buffer) => {
      for (let at = 0; at < data.length; at += PACKET_BYTES) {
        const packet = data.subarray(at, at + PACKET_BYTES);
        deliver(packet.length, () => to.write(packet));
      }
    });
    from.on("error", () => {});
    from.on("close", () => {
      this.#sockets.delete(from);
      deliver(0, () => to.end());
    });
  }
}
