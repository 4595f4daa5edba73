import { type Connection, connectOver } from "./connection.js";
import { type Address, webSocket } from "./transport.js";

export { Connection, type ConnectionState, type ConnectionStatus } from "./connection.js";
export { Failure, hasCode } from "./failure.js";
export type { Piece, Position, Source } from "./follow.js";
export { type FollowOptions, followConversation, followTranscript } from "./follow.js";
export { type Gathered, gather } from "./gather.js";
export type { DataOf, Listener, Routing, TopicName } from "./streams.js";
export { type EntryOf, is, keyOf, withRewinds } from "./stretch.js";
export { type Address, type Refusal, type Transport, webSocket } from "./transport.js";
export type * from "./types.js";
export { ConversationWindow, type View, type WindowOptions } from "./window.js";

/** Connects over a WebSocket. It rejects if the first attempt fails, and afterwards reconnects by itself. */
export async function connect(address: Address): Promise<Connection> {
  return connectOver(webSocket(address));
}
