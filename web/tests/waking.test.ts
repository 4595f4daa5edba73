// The page after sleep or a change of network, when its socket is dead but looks open.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Bed } from "./support/bed";
import { blankPage, gone, sees } from "./support/browser";
import { reply, title } from "./support/records";
import { Relay } from "./support/relay";

const SIGNS = {
  "shown again": "document.dispatchEvent(new Event('visibilitychange'))",
  "back online": "dispatchEvent(new Event('online'))",
  "on another network": "navigator.connection.dispatchEvent(new Event('change'))",
  "after the clock jumped": "{ const now = Date.now; Date.now = () => now() + 3_600_000; }",
};

/** The page's time limit for a silent socket must not be what saves it. */
const WITHOUT_TIME_LIMIT = `{
  const set = setTimeout;
  window.setTimeout = (action, ms) => set(action, ms === 10_000 ? 1e9 : ms);
}`;

test("each sign of waking makes the page current, and with no network it says so", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running([title("Night shift"), reply("before")]);
  const relay = await Relay.to(bed);
  const page = await blankPage(t);
  await page.addInitScript(WITHOUT_TIME_LIMIT);
  await page.goto(`http://${relay.address}/#token=${bed.token}`);
  await page.getByRole("link", { name: /Night shift/ }).click();
  await sees(page.locator(".reply"), "before");
  await page.waitForLoadState("networkidle");

  for (const [name, sign] of Object.entries(SIGNS)) {
    relay.silence();
    session.append([reply(name)]);
    const began = performance.now();
    await page.evaluate(sign);
    await sees(page.locator(".reply"), name);
    t.diagnostic(`${name}: ${Math.round(performance.now() - began)} ms`);
  }

  relay.silence();
  relay.isDown = true;
  session.append([reply("out of the tunnel")]);
  await page.evaluate(SIGNS["shown again"]);
  await sees(page, "Offline.");
  relay.isDown = false;
  await page.evaluate(SIGNS["back online"]);
  await sees(page.locator(".reply"), "out of the tunnel");
  await gone(page.getByText("Offline."));
  assert.equal(await page.locator(".reply").count(), 6);
});
