// Signs that a socket may have died unnoticed, or that a broker may be in reach again.

const TICK_MS = 250;
/** A tick that is this late means that the machine slept, or that the page was frozen. */
const JUMP_MS = 2000;

/** Calls `woke` after sleep and when the network changes, until `stop` is aborted. */
export function watchForWaking(woke: () => void, stop: AbortSignal): void {
  let lastTick = Date.now();
  const ticks = setInterval(() => {
    const now = Date.now();
    const hasJumped = Math.abs(now - lastTick) > JUMP_MS;
    lastTick = now;
    if (hasJumped) woke();
  }, TICK_MS);
  stop.addEventListener("abort", () => clearInterval(ticks));

  // Node has none of these, and a worker has no document.
  const options = { signal: stop };
  globalThis.addEventListener?.("online", woke, options);
  globalThis.addEventListener?.("offline", woke, options);
  const network = (globalThis.navigator as { connection?: EventTarget } | undefined)?.connection;
  network?.addEventListener("change", woke, options);
  globalThis.document?.addEventListener("visibilitychange", () => document.hidden || woke(), options);
}
