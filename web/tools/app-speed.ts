// A Vite and React app's load and hot update through the proxy, against the same done directly, in one run.
// Point CCMSG_BIN at a release build.

import { test } from "node:test";
import { APP_SOURCE, addApp, startVite } from "../tests/support/app";
import { Bed } from "../tests/support/bed";
import { blankPage } from "../tests/support/browser";

const ROUNDS = 15;
/** Vite's file watcher drops a change that follows another too closely. */
const SETTLE_MS = 200;

const median = (times: number[]): number =>
  times.toSorted((a, b) => a - b)[Math.floor(times.length / 2)] ?? 0;

test("through the proxy, and directly", async (t) => {
  const bed = await Bed.start(t);
  const direct = await startVite(bed);
  const ways = [direct, await addApp(bed, direct)].map((url) => ({
    url,
    load: [] as number[],
    update: [] as number[],
  }));
  const page = await blankPage(t);
  let title = "Shop";
  const shown = (): Promise<unknown> =>
    page.waitForFunction((wanted) => document.querySelector("h1")?.textContent === wanted, title);
  for (let round = 0; round < ROUNDS; round++) {
    for (const way of ways) {
      await page.goto("about:blank");
      const loading = performance.now();
      await page.goto(way.url);
      await shown();
      way.load.push(performance.now() - loading);

      await page.waitForTimeout(SETTLE_MS);
      title += "!";
      const updating = performance.now();
      bed.write("site/src/App.jsx", APP_SOURCE.replace("Shop", title));
      await shown();
      way.update.push(performance.now() - updating);
    }
  }
  for (const what of ["load", "update"] as const) {
    const [plain = 0, proxied = 0] = ways.map((way) => median(way[what]));
    console.log(
      `${what}: ${plain.toFixed()} ms direct, ${proxied.toFixed()} ms proxied, ratio ${(proxied / plain).toFixed(2)}`,
    );
  }
});
