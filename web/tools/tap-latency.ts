// Times a tapped notification to its card, and a waking page to being current, over a slow link with TLS.

import { setTimeout as sleep } from "node:timers/promises";
import type { Page } from "playwright-core";
import { type Asked, ask } from "../tests/support/asking";
import { Bed, eventually } from "../tests/support/bed";
import { Phone } from "../tests/support/phone";
import { prompt, reply, title, tool } from "../tests/support/records";

const ROUNDS = 7;
const TURNS = 500;
const BITS_PER_SECOND = 1e6;
const ROUND_TRIP_MS = Number(process.argv[2] ?? 150);

/** Notes when a card first shows each command, and when its Allow first takes a tap. */
const WATCH_CARD = `window.times = {};
  new MutationObserver(() => {
    const card = document.querySelector(".ask:not(.stale)");
    const command = card?.querySelector("pre")?.textContent;
    if (!command) return;
    times[command] ??= { shown: Date.now() };
    if (card.querySelector(".primary:not(:disabled, [aria-disabled=true])")) times[command].ready ??= Date.now();
  }).observe(document, { subtree: true, childList: true, attributes: true });`;

function longConversation(): object[] {
  const prose = "The totals are summed for each account, and then **rounded** once. ".repeat(8);
  return Array.from({ length: TURNS }, (_, turn) => [
    prompt(`Check account ${turn}`),
    ...tool("Bash", { command: `ledger balance ${turn}` }, "0.00 EUR\n".repeat(200)),
    reply(prose),
  ]).flat();
}

const cleanUps: (() => unknown)[] = [];
const bed = await Bed.start({ after: (cleanUp) => cleanUps.push(cleanUp) });
try {
  const phone = await Phone.start(bed, "notify-after = 0.3");
  const session = await bed.running([title("Invoices"), ...longConversation()]);
  for (let other = 0; other < 9; other++)
    await bed.running([title(`Other ${other}`), prompt("go"), reply("Done.")]);
  await phone.context.addInitScript(WATCH_CARD);
  let page = await phone.pair();
  await phone.turnOnPush(page);
  phone.network.bitsPerSecond = BITS_PER_SECOND;
  phone.network.roundTripMs = ROUND_TRIP_MS;

  let asked: Asked | undefined;
  let count = 0;

  /** `fallAsleep` returns what the tap then leads to. */
  async function measure(
    name: string,
    fallAsleep: () => Promise<(opened?: string) => unknown>,
  ): Promise<void> {
    const shown: number[] = [];
    const ready: number[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      const wake = await fallAsleep();
      const command = `touch ${count++}`;
      asked?.close();
      asked = ask(bed, session, "Bash", { command });
      await phone.receive();
      // The worker looks for an upgrade meanwhile, and its connection must be of no help.
      await sleep(1000);
      phone.network.closeFlowing();
      const tappedAt = Date.now();
      await wake(await phone.tap());
      const times = await timesOf(page, command);
      shown.push(times.shown - tappedAt);
      ready.push(times.ready - tappedAt);
    }
    console.log(`${name}: card ${spread(shown)}, Allow takes a tap ${spread(ready)}`);
  }

  await measure("App closed", async () => {
    await page.close();
    page = await phone.context.newPage();
    return (opened = "") => page.goto(opened, { waitUntil: "commit" });
  });
  await measure("App asleep, its socket dead", async () => {
    await page.locator(".reply").first().waitFor();
    phone.network.silence();
    return () => page.evaluate(`document.dispatchEvent(new Event("visibilitychange"))`);
  });
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}

async function timesOf(page: Page, command: string): Promise<{ shown: number; ready: number }> {
  const times = `window.times?.[${JSON.stringify(command)}]`;
  await eventually("the card", () => page.evaluate(`${times}?.ready`), 200);
  return page.evaluate(times);
}

function spread(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  return `${sorted[sorted.length >> 1]} ms (${sorted[0]} to ${sorted.at(-1)})`;
}
