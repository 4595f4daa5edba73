import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { Bed } from "./support/bed";
import { button, gone, sees, visit } from "./support/browser";
import { numbered, prompt, reply, tool } from "./support/records";

/** Waits until the word is marked in the current match, and on the screen. */
async function showsMarked(page: Page, word: string, position: string): Promise<void> {
  await sees(page.locator(".find"), position);
  await page.waitForFunction((word) => {
    const mark = document.querySelector(".sought mark.found");
    const frame = document.querySelector(".scroller")?.getBoundingClientRect();
    const box = mark?.getBoundingClientRect();
    return mark?.textContent === word && box && frame && box.top >= frame.top && box.bottom <= frame.bottom;
  }, word);
}

test("find steps through the whole transcript and its agents, with each word marked and in view", async (t) => {
  const bed = await Bed.start(t);
  const long = `${"A filler paragraph.\n\n".repeat(1500)}The Héron lands.\n\n${"More filler.\n\n".repeat(200)}`;
  const session = bed.transcript([
    prompt("a heron?"),
    ...numbered(0, 600),
    reply(long),
    ...numbered(600, 1200),
  ]);
  session.agent("a1b2c3d4", { agentType: "scout", description: "Birds" }, [
    { ...reply("one HERON seen"), isSidechain: true },
  ]);
  const page = await visit(t, bed, `session/${session.sid}`);
  await sees(page, "line 1199");
  await page.keyboard.press("f");
  await page.getByLabel("Find", { exact: true }).and(page.locator(":focus")).waitFor();
  await page.keyboard.type("heron");
  await showsMarked(page, "heron", "1 of 3");
  await page.keyboard.press("Enter");
  await showsMarked(page, "Héron", "2 of 3");
  await button(page, "Next match").click();
  await showsMarked(page, "HERON", "3 of 3");
  await sees(page, "Main conversation");
  await button(page, "Next match").click();
  await showsMarked(page, "heron", "1 of 3");
  await page.getByLabel("Find", { exact: true }).press("Shift+Enter");
  await showsMarked(page, "HERON", "3 of 3");

  await page.keyboard.type("s");
  await sees(page, "No match");
  await page.keyboard.press("Escape");
  await gone(page.locator(".find"));
  assert.equal(await page.locator("mark").count(), 0);
});

test("a hit in a call or its output opens there, and the keyboard scrolls on from it", async (t) => {
  const bed = await Bed.start(t);
  const output = `${"compiling\n".repeat(4000)}error: walrus overflow\n${"linking\n".repeat(300)}`;
  const command = { command: `${"echo step\n".repeat(80)}make walrus` };
  bed.transcript([
    prompt("build it"),
    ...numbered(0, 50),
    ...tool("Bash", command, output),
    ...numbered(50, 400),
  ]);
  const page = await visit(t, bed, "search?q=walrus");
  await sees(page, "Nothing found", bed.path(".claude"));
  await button(page, "Search speech, commands and output").click();
  await sees(page, "2 matches");
  await page.locator(".match", { hasText: "Output" }).click();
  await showsMarked(page, "walrus", "2 of 2");
  await page.locator("mark.found").last().waitFor();

  const before = await page.locator(".scroller").evaluate((box) => box.scrollTop);
  await page.keyboard.press("PageDown");
  await page.waitForFunction((top) => document.querySelector(".scroller")?.scrollTop !== top, before);
  await button(page, "Previous match").click();
  await showsMarked(page, "walrus", "1 of 2");
});
