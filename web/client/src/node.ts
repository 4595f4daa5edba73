// The broker on this machine, through its Unix socket. Reaching that proves the owner, so no token is sent.

import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { createConnection, type Socket as UnixSocket } from "node:net";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { type Connection, connectOver } from "./connection.js";
import type { Socket, SocketEvents, Transport } from "./transport.js";

export * from "./index.js";

/** The least that any system allows in a socket's address. Node cuts a longer path short without a word. */
const LONGEST_PATH_BYTES = 103;

/** As `connect`, to the broker that has this state folder. The default is the one that `ccmsg` uses. */
export async function connectLocal(stateDir?: string): Promise<Connection> {
  return connectOver(unixSocket(stateDir));
}

/** Reaches the broker that has this state folder. */
export function unixSocket(stateDir: string = defaultStateDir()): Transport {
  const path = resolve(stateDir, "ccmsg.sock");
  return { address: path, dial: (events) => dial(path, events) };
}

function defaultStateDir(): string {
  const { CCMSG_STATE_DIR, XDG_STATE_HOME = "" } = process.env;
  const states = isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local/state");
  return CCMSG_STATE_DIR || join(states, "ccmsg");
}

function dial(path: string, events: SocketEvents): Socket {
  const socket = connectTo(path).setEncoding("utf8");
  // Not `readline`, which hands out the half of a line that a dying broker leaves.
  let unfinished = "";
  socket.on("data", (text: string) => {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) events.line(line);
  });
  socket.on("connect", events.opened);
  socket.on("error", (error: NodeJS.ErrnoException) => events.closed(error.code));
  socket.on("close", () => events.closed());
  return { send: (line) => socket.write(`${line}\n`), close: () => socket.destroy() };
}

/** By way of a private link if the path is long. Node has used the path by the time that it returns. */
function connectTo(path: string): UnixSocket {
  if (Buffer.byteLength(path) <= LONGEST_PATH_BYTES) return createConnection(path);
  const folder = mkdtempSync("/tmp/ccmsg-");
  try {
    symlinkSync(path, join(folder, "socket"));
    return createConnection(join(folder, "socket"));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
