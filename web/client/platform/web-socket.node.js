import { WebSocket as NodeWebSocket } from "ws";

export class WebSocket extends NodeWebSocket {
  constructor(url, protocols) {
    // A frame is as long as a transcript's line, and a dead socket must not keep the process alive.
    super(url, protocols, { maxPayload: 0, closeTimeout: 1000 });
  }
}
