// How long each page takes to show its content on a large home, beside a small one, in one run.
// Point CCMSG_BIN at a release build.

import { execFileSync } from "node:child_process";
import { appendFileSync, readFileSync, renameSync, rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { Bed } from "../tests/support/bed";
import { sees, visit } from "../tests/support/browser";
import { lines, prompt, reply } from "../tests/support/records";

const ROUNDS = 9;
const LAST_WORDS = "That is all for today.";

interface Home {
  bed: Bed;
  page: Page;
  /** An ended session of this home's size. */
  long: string;
  /** One with this home's number of agents. */
  wide: string;
}

interface Sizes {
  sessions: number;
  running: number;
  megabytes: number;
  agents: number;
}

async function homeOf(t: TestContext, { sessions, running, megabytes, agents }: Sizes): Promise<Home> {
  const bed = await Bed.start(t);
  await bed.killBroker();
  // It turns the archive off, whose first copying would be timed too.
  bed.write(".claude/settings.json", '{"cleanupPeriodDays": 3650}');
  for (let number = 0; number < sessions; number++) {
    const records = [prompt(`Look into ticket ${number}`), reply(LAST_WORDS)];
    if (number < running) await bed.running(records);
    else bed.transcript(records);
  }

  const wide = bed.transcript([prompt("Ask everyone"), reply(LAST_WORDS)]);
  for (let number = 0; number < agents; number++) {
    wide.agent(`ahelper${number}`, { description: "Look at one file" }, [reply("Fine.")]);
  }

  const long = bed.transcript([]);
  execFileSync("../benches/make-corpus", [bed.path("corpus"), "--mb", `${megabytes}`, "--sessions", "1"]);
  const manifest: { sessions: Record<string, { file: string }> } = JSON.parse(
    readFileSync(bed.path("corpus/manifest.json"), "utf8"),
  );
  for (const { file } of Object.values(manifest.sessions)) renameSync(bed.path(`corpus/${file}`), long.file);
  appendFileSync(long.file, lines([reply(LAST_WORDS)]));

  await bed.startBroker();
  return { bed, page: await visit(t, bed), long: long.sid, wide: wide.sid };
}

async function load({ bed, page }: Home, place: string, shown: string): Promise<number> {
  await page.goto("about:blank");
  const start = performance.now();
  await page.goto(`http://${bed.address}/#/${place}`);
  await sees(page, shown);
  return performance.now() - start;
}

/** As if the long session had never been opened. */
async function forget({ bed, page }: Home): Promise<void> {
  await page.goto("about:blank");
  await bed.killBroker();
  for (const folder of ["cache", "marks"])
    rmSync(bed.path(`state/${folder}`), { recursive: true, force: true });
  await bed.startBroker();
  await page.goto(`http://${bed.address}/#/`);
  await sees(page, "Look into ticket");
}

async function compare(measure: string, homes: Home[], time: (home: Home) => Promise<number>): Promise<void> {
  const times = homes.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, home] of homes.entries()) times[index]?.push(await time(home));
  }
  const [large = 0, small = 0] = times.map((all) => all.sort((a, b) => a - b)[Math.floor(ROUNDS / 2)]);
  const ratio = (large / small).toFixed(2);
  console.log(`| ${measure} | ${large.toFixed()} ms | small ${small.toFixed()} ms | ${ratio}x the time |`);
}

test("from loading a page to its content", async (t) => {
  const homes = [
    await homeOf(t, { sessions: 20_000, running: 200, megabytes: 500, agents: 2000 }),
    await homeOf(t, { sessions: 10, running: 10, megabytes: 1, agents: 2 }),
  ];
  await compare("The list", homes, (home) => load(home, "", "Look into ticket"));
  await compare("A search", homes, (home) => load(home, "search?q=ticket", "Look into"));
  await compare("A session's agents", homes, (home) =>
    load(home, `session/${home.wide}`, "Look at one file"),
  );
  await compare("A long session", homes, (home) => load(home, `session/${home.long}`, LAST_WORDS));
  await compare("The same, never opened before", homes, async (home) => {
    await forget(home);
    return load(home, `session/${home.long}`, LAST_WORDS);
  });
});
