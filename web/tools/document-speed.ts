// How much longer a document of 30,000 blocks takes to become usable than one of 300, in one run.
// Point CCMSG_BIN at a release build.

import { test } from "node:test";
import { Bed } from "../tests/support/bed";
import { button, visit } from "../tests/support/browser";
import { block } from "../tests/support/document";

const SIZES = [300, 30_000];
const ROUNDS = 7;

function documentOf(blocks: number): string {
  const text = (index: number): string =>
    index % 10 === 0 ? `## Part ${index}` : `Line ${index} has *some* words, and \`code\`, as prose does.`;
  return Array.from({ length: blocks }, (_, index) => text(index)).join("\n\n");
}

test("from loading the page to a selected block", async (t) => {
  const bed = await Bed.start(t);
  for (const size of SIZES) bed.write(`site/${size}.md`, documentOf(size));
  const page = await visit(t, bed);
  const times = SIZES.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, size] of SIZES.entries()) {
      await page.goto("about:blank");
      const start = performance.now();
      await page.goto(`http://${bed.address}/#/live/site?path=${size}.md`);
      await block(page, "Line 1 has").click();
      await button(page, "Edit").waitFor();
      times[index]?.push(performance.now() - start);
    }
  }
  const [small = 0, large = 0] = times.map((all) => all.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
  console.log(
    `300 blocks: ${small.toFixed()} ms; 30,000: ${large.toFixed()} ms; ratio ${(large / small).toFixed(2)}`,
  );
});
