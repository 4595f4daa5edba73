// A stretch of network that can lose its connections without telling either end.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { Bed } from "./bed";

export class Relay {
  /** Where it listens. */
  address = "";
  /** While set, a new connection is accepted and leads nowhere. */
  isDown = false;
  readonly #sockets: Socket[] = [];
  #held: [from: Socket, to: Socket][] = [];
  #flowing: [from: Socket, to: Socket][] = [];

  static async to(bed: Bed): Promise<Relay> {
    const relay = new Relay();
    const server = createServer((client) => relay.#accept(client, new URL(`http://${bed.address}`)));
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
    for (const [from, to] of this.#flowing) from.unpipe(to);
    this.#held.push(...this.#flowing);
    this.#flowing = [];
  }

  /** What was silenced was only delayed. */
  release(): void {
    for (const [from, to] of this.#held) this.#join(from, to);
    this.#held = [];
  }

  #accept(client: Socket, broker: URL): void {
    this.#keep(client);
    if (this.isDown) return;
    const server = this.#keep(connect(Number(broker.port), broker.hostname));
    this.#join(client, server);
    this.#join(server, client);
  }

  #join(from: Socket, to: Socket): void {
    from.pipe(to);
    this.#flowing.push([from, to]);
  }

  #keep(socket: Socket): Socket {
    this.#sockets.push(socket);
    return socket.on("error", () => {});
  }
}
