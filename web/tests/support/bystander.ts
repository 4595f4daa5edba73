import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

export interface Bystander {
  url: string;
  seen: { connections: number; requests: number };
}

/** Stands for another host: a server of the test's own, which nothing should reach. */
export async function bystander(t: TestContext): Promise<Bystander> {
  const seen = { connections: 0, requests: 0 };
  const server = createServer((_, response) => {
    seen.requests++;
    response.end();
  });
  server.on("connection", () => seen.connections++).listen(0, "127.0.0.1");
  t.after(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen };
}
