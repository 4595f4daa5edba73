// An ordinary hour on a real Claude Code, read back in each of the four ways. Needs tmux.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Bed, BINARY, eventually } from "./support/bed";
import { sees, visit } from "./support/browser";
import { Claude } from "./support/claude";

/** All that the person typed or chose and that stands, in order. */
const BY_THE_PERSON = [
  "/triage SHOP-41",
  "order 1: total is off by 1 yen in __init__.py",
  "What is 2*3*4 doing there?",
  "Half even",
  "leave old invoices alone",
  "and keep the output short",
  "never force a push here",
  "only the cart tests",
  "echo stock is $((6 * 7))",
  "Archive the old orders",
  "/compact",
  "Where do we stand?",
];
const BY_A_PEER = "The staging database is free";
const APPROVED_PLAN = "Add a test for yen";
const REWOUND = "Drop the orders table";
const MARKUP =
  /<(command-|local-command|bash-|pasted_content|task-notification|system-reminder)|doesn't want to proceed/;

function ccmsg(bed: Bed, args: string[]): { printed(): string; ended: Promise<unknown> } {
  const child = bed.spawn(BINARY, ["--state-dir", bed.path("state"), ...args]);
  const pieces: Buffer[] = [];
  child.stdout?.on("data", (piece) => pieces.push(piece));
  return { printed: () => Buffer.concat(pieces).toString(), ended: once(child, "close") };
}

async function run(bed: Bed, args: string[]): Promise<string> {
  const command = ccmsg(bed, args);
  await command.ended;
  return command.printed();
}

function assertInOrder(text: string, parts: string[]): void {
  let from = 0;
  for (const part of parts) {
    from = text.indexOf(part, from);
    assert.ok(from >= 0, `${part} is missing or out of order in:\n${text}`);
  }
}

test("an hour with a real Claude Code reads true in tail, dump, search and the page", async (t) => {
  const bed = await Bed.start(t);
  const claude = new Claude(bed, {}, ["--play", "hour"]);
  const first = await claude.announced("first");
  const following = ccmsg(bed, ["tail", "-f", first]);
  const followingPage = await visit(t, bed, `session/${first}`);
  const cleared = await claude.announced("cleared");
  const background = await claude.announced("background");

  await t.test("followers carry on through /clear and into the background, as one row", async () => {
    await eventually("tail -f to catch up", () => following.printed().includes("The notes are out."));
    const text = following.printed();
    assertInOrder(text, [...BY_THE_PERSON, "Draft the release notes", "Publish the notes"]);
    assertInOrder(text, [REWOUND, "Rewound", "Archive the old orders"]);
    assert.equal(text.split("Draft the release notes").length, 2, text);
    await sees(followingPage, "The notes are out.");

    const rows = JSON.parse(await run(bed, ["ls", "--all", "--json"]));
    assert.equal(rows.length, 1, JSON.stringify(rows));
    assert.equal(rows[0].sid, background);
    assert.deepEqual(rows[0].previous_sids, [first, cleared]);
    assert.equal(rows[0].cwd, bed.path("shop/api"));
  });

  await t.test("tail", async () => {
    const text = await run(bed, ["tail", "--all", first]);
    assertInOrder(text, BY_THE_PERSON);
    assertInOrder(text, ["You answered", "You refused", APPROVED_PLAN, "You approved", "You refused"]);
    assertInOrder(text, [
      "You interrupted",
      "stock is 42",
      "Another session",
      BY_A_PEER,
      "shop/api",
      "compacted",
    ]);
    assert.match(text, new RegExp(`\\(rewound\\)\\n  ${REWOUND}`));
    assert.doesNotMatch(text, MARKUP);
  });

  await t.test("dump", async () => {
    const text = readFileSync((await run(bed, ["dump", first])).trim(), "utf8");
    assertInOrder(text, BY_THE_PERSON);
    for (const part of [
      APPROVED_PLAN,
      BY_A_PEER,
      "no minor unit",
      "cart.py",
      "git push --force",
      "shop/api",
    ]) {
      assert.ok(text.includes(part), `${part} is missing in:\n${text}`);
    }
    assert.ok(!text.includes(REWOUND) && !text.includes("The table is gone."), text);
    assert.doesNotMatch(text, MARKUP);
  });

  await t.test("search", async () => {
    const hits = async (...words: string[]) =>
      JSON.parse(await run(bed, ["search", "--json", ...words])).hits;
    for (const words of BY_THE_PERSON) {
      assert.ok(
        (await hits("--by", "user", "--", words)).some((hit: { sid: string }) => hit.sid === first),
        words,
      );
    }
    assert.equal((await hits(APPROVED_PLAN))[0].sid, first);
    assert.equal((await hits(BY_A_PEER))[0].sid, first);
    assert.deepEqual(await hits("--by", "user", BY_A_PEER), []);
    assert.deepEqual(await hits("pasted_content", "--or", "command-name"), []);
    assert.equal((await hits("Publish the notes"))[0].sid, background);
  });

  await t.test("the page", async () => {
    const page = await visit(t, bed, `session/${first}`, { viewport: { width: 1280, height: 6000 } });
    await sees(page, ...BY_THE_PERSON, BY_A_PEER, APPROVED_PLAN);
    const text = await page.locator("main").innerText();
    assertInOrder(text, BY_THE_PERSON);
    assertInOrder(text, [
      "You answered",
      "sent back",
      "approved",
      "You approved",
      "You refused",
      "You interrupted",
    ]);
    assertInOrder(text, ["Another session", "rewound", REWOUND, "Moved to", "compacted", "went on"]);
    assert.doesNotMatch(text, MARKUP);
  });
});
