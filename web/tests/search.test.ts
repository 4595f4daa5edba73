import assert from "node:assert/strict";
import { test } from "node:test";
import { Bed } from "./support/bed";
import { blankPage, button, clipboard, gone, sees, signIn, visit } from "./support/browser";
import { numbered, prompt, reply, title } from "./support/records";

test("a search highlights as you type, and jumps to the place", async (t) => {
  const bed = await Bed.start(t);
  const { sid } = bed.transcript([
    title("Zoo"),
    ...numbered(0, 500),
    reply("🦓🦓 a Quokka appears"),
    ...numbered(500, 999),
  ]);
  bed.transcript([prompt("an untitled question")]);
  const page = await visit(t, bed, "search");
  await sees(page, "2 sessions", "an untitled question");
  await page.keyboard.type("quokka");
  await sees(page, "1 session");
  assert.deepEqual(await page.locator("mark").allTextContents(), ["Quokka"]);

  await button(page, "Copy resume command").click();
  await button(page, "Copied").waitFor();
  const home = `CLAUDE_CONFIG_DIR=${bed.path(".claude")}`;
  assert.equal(await clipboard(page), `cd ${bed.path("shop")} && ${home} claude --resume ${sid}`);

  await page.locator(".match").click();
  await sees(page, "line 499", "line 500");
  await sees(page.locator(".sought"), "a Quokka appears");
  const top = (await page.locator(".sought").boundingBox())?.y ?? 0;
  assert.ok(top > 100 && top < 400, `the match is at ${top}`);
  await page.goBack();
  assert.equal(await page.getByLabel("Search conversations").inputValue(), "quokka");
});

test("the filters narrow a search, and long results come in pages", async (t) => {
  const bed = await Bed.start(t);
  for (let index = 0; index < 30; index++) bed.transcript([title(`Filler ${index}`), reply("an apple")]);
  const { sid } = bed.transcript([title("Orchard"), prompt("An Apple")]);
  const page = await visit(t, bed, "search?q=Apple");
  await sees(page, "31 sessions");
  await button(page, "Show more").click();
  await page.locator(".hit").nth(30).waitFor();
  await gone(button(page, "Show more"));

  const narrowings: [label: string, value: string][] = [
    ["Title", "orch"],
    ["Session id", sid.slice(0, 8)],
  ];
  for (const [label, value] of narrowings) {
    await page.getByLabel(label, { exact: true }).fill(value);
    await sees(page, /^1 session$/);
    await page.getByLabel(label, { exact: true }).clear();
    await sees(page, "31 sessions");
  }
  await page.getByLabel("Speaker").selectOption("Said by Claude");
  await sees(page, "30 sessions");
  await button(page, "Match case").click();
  await sees(page, "Nothing found");
  await button(page, "Regex").click();
  await page.getByLabel("Search conversations").fill("ap+(");
  await sees(page.getByRole("alert"), "regular expression");
  await page.getByLabel("Search conversations").fill("ap+le");
  await page.getByLabel("Last written").selectOption("Past day");
  await sees(page, "30 sessions");
  await page.getByLabel("Folder").fill("elsewhere");
  await sees(page, "Nothing found");
});

test("one search is in flight at a time, and the last words win", async (t) => {
  const bed = await Bed.start(t);
  bed.transcript([prompt("alphabet")]);
  const page = await blankPage(t);
  const asked: string[] = [];
  let held = (_release: () => void): void => {};
  const firstAsked = new Promise<() => void>((resolve) => {
    held = resolve;
  });
  await page.routeWebSocket(/ws$/, (socket) => {
    const server = socket.connectToServer();
    socket.onMessage((text) => {
      const { op, query } = JSON.parse(String(text));
      if (op === "session_search" && asked.push(query) === 1) held(() => server.send(text));
      else server.send(text);
    });
  });
  await page.clock.install();
  await signIn(page, bed, "search?q=a");
  const release = await firstAsked;
  for (const query of ["al", "alp", "alpha"]) {
    await page.getByLabel("Search conversations").fill(query);
    await page.clock.runFor(500);
  }
  release();
  await sees(page.locator("mark"), "alpha");
  assert.deepEqual(asked, ["a", "alpha"]);
});
