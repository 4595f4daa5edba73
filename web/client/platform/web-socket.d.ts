export const WebSocket: new (url: string, protocols: string[]) => globalThis.WebSocket;
