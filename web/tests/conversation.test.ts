import assert from "node:assert/strict";
import { appendFileSync } from "node:fs";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { Bed } from "./support/bed";
import { button, gone, inSight, sees, visit } from "./support/browser";
import { injected, lines, numbered, prompt, record, reply, thinking, tool } from "./support/records";

/** The numbers of the `line N` replies in the page, which must follow one another. */
async function unbrokenRun(page: Page): Promise<number[]> {
  const numbers = (await page.locator(".reply").allTextContents()).map((text) => Number(/\d+/.exec(text)));
  assert.deepEqual(
    numbers,
    numbers.map((_, index) => (numbers[0] ?? 0) + index),
  );
  return numbers;
}

function replyInSight(page: Page, text: string): Promise<void> {
  return inSight(page.locator(".reply").getByText(text, { exact: true }));
}

test("a conversation shows Markdown, code, folded calls, diffs and thinking", async (t) => {
  const bed = await Bed.start(t);
  const [slow, slowResult] = tool("Bash", { command: "make slow" }, "finished at last");
  const repeated = prompt("said once");
  const session = await bed.running(
    [
      repeated,
      repeated,
      { ...reply("from a side chain"), isSidechain: true },
      { type: "unheard-of", message: 7 },
      record("assistant", { message: { content: [null, { type: "text", text: 5 }] } }),
      injected("<system-reminder>not for people</system-reminder>"),
      injected("<command-name>/compact</command-name>"),
      record("system", { subtype: "compact_boundary" }),
      record("attachment", {
        attachment: { type: "queued_command", commandMode: "prompt", prompt: "typed mid-turn" },
      }),
      thinking("a private thought"),
      reply("Some **bold** &amp; more\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n```js\nconst x = 1;\n```"),
      ...tool("Edit", { file_path: "/srv/a.txt", old_string: "old words", new_string: "new words" }),
      slow,
    ],
    { status: "busy" },
  );
  appendFileSync(session.file, "\0\0\0 not JSON\n");
  const page = await visit(t, bed, `session/${session.sid}`);
  await sees(page, "typed mid-turn", "/compact", "Context compacted", "Some bold & more");
  await sees(page.locator(".reply strong"), "bold");
  await sees(page.locator(".hljs-keyword"), "const");
  await sees(page.locator(".diff del"), "old");
  await sees(page.locator(".diff ins"), "new");
  assert.equal(await page.getByRole("cell").count(), 2);
  assert.equal(await page.locator(".entries").getByText("said once").count(), 1);
  assert.equal(await page.getByText(/private thought|side chain|not for people/).count(), 0);

  await page.getByText("Thinking").click();
  await page.getByText("make slow").click();
  session.append([slowResult]);
  await sees(page, "a private thought", "finished at last");
});

test("it resumes after a lost connection with no gap and no repeat", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 10));
  const page = await visit(t, bed, `session/${session.sid}`);
  await sees(page, "line 9");
  for (const from of [10, 50, 90]) {
    session.append(numbered(from, from + 10));
    await bed.killBroker();
    await sees(page, "Offline.");
    session.append(numbered(from + 10, from + 30));
    await bed.startBroker();
    session.append(numbered(from + 30, from + 40));
    await replyInSight(page, `line ${from + 39}`);
  }
  assert.equal((await unbrokenRun(page)).length, 130);
});

test("a rewritten transcript replaces what was shown", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 5));
  const page = await visit(t, bed, `session/${session.sid}`);
  await sees(page, "line 4");
  bed.write(session.file, lines(numbered(100, 110)));
  await sees(page, "The transcript was rewritten", "line 109");
  assert.equal((await unbrokenRun(page))[0], 100);
});

test("a large transcript opens at its end and pages both ways in a bounded page", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running([]);
  const padding = { type: "api-request-blob", text: "é".repeat(1000) };
  for (let from = 0; from < 30_000; from += 500) {
    session.append(numbered(from, from + 500).flatMap((it) => [it, padding]));
    if (from === 29_000) appendFileSync(session.file, Buffer.from([0xff, 0xfe, 0x0a]));
  }
  const page = await visit(t, bed, `session/${session.sid}`);
  await replyInSight(page, "line 29999");

  const scroller = page.getByRole("region", { name: "Conversation" });
  for (let top = 30_000; top > 29_350; ) {
    // Scrolling and looking are one step, so that no page can arrive between them.
    const shown = await scroller.evaluate((box) => {
      box.scrollTop = 0;
      return box.querySelector(".reply")?.textContent ?? "";
    });
    top = Number(/\d+/.exec(shown));
    await page.getByText(`line ${top - 1}`, { exact: true }).waitFor();
    await replyInSight(page, shown);
    assert.ok((await unbrokenRun(page)).length < 500);
  }

  const bottom = (await unbrokenRun(page)).at(-1) ?? 0;
  session.append(numbered(30_000, 30_005));
  await scroller.evaluate((box) => box.scrollTo(0, box.scrollHeight));
  await page.getByText(`line ${bottom + 1}`, { exact: true }).waitFor();
  await unbrokenRun(page);

  await button(page, "Jump to latest").click();
  await replyInSight(page, "line 30004");
  session.append(numbered(30_005, 33_000));
  await replyInSight(page, "line 32999");
  assert.ok((await unbrokenRun(page)).length <= 240);
});

test("new lines do not move a reader who has scrolled up", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(20, 40));
  const page = await visit(t, bed, `session/${session.sid}`);
  await replyInSight(page, "line 39");
  await page.getByRole("region", { name: "Conversation" }).press("Home");
  await replyInSight(page, "line 20");
  session.append(numbered(40, 60));
  await sees(page, "line 59");
  await replyInSight(page, "line 20");
});

test("Back returns to the reading place, and there is a jump to the start", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 1000));
  session.agent("ahelper01", { description: "Helper" }, [reply("the helper's words")]);
  const page = await visit(t, bed, `session/${session.sid}`);
  await replyInSight(page, "line 999");
  await page.getByText("line 965").evaluate((line) => line.scrollIntoView({ block: "center" }));
  await button(page, "Jump to latest").waitFor();
  for (const [link, text] of Object.entries({
    Helper: "the helper's words",
    Sessions: "1 session running",
  })) {
    await page.getByRole("link", { name: link }).click();
    await sees(page, text);
    await page.goBack();
    await replyInSight(page, "line 965");
  }
  await button(page, "Jump to the start").click();
  await replyInSight(page, "line 0");
  await page.getByRole("region", { name: "Conversation" }).press("End");
  await replyInSight(page, "line 999");
});

test("opening a call does not stop the following", async (t) => {
  const bed = await Bed.start(t);
  const output = "a line of output\n".repeat(60);
  const session = await bed.running([...numbered(0, 30), ...tool("Bash", { command: "make all" }, output)]);
  const page = await visit(t, bed, `session/${session.sid}`);
  await page.getByText("make all").click();
  await sees(page, "a line of output");
  session.append(numbered(30, 60));
  await replyInSight(page, "line 59");
});

test("a record of megabytes is clipped, and paging gets past it", async (t) => {
  const bed = await Bed.start(t);
  const { sid } = bed.transcript([prompt("before it"), reply("word ".repeat(1_000_000)), prompt("after it")]);
  const page = await visit(t, bed, `session/${sid}`);
  await sees(page, "after it");
  await button(page, "Show all").click();
  await sees(page, "characters left");
  await page.getByRole("region", { name: "Conversation" }).press("Home");
  await sees(page, "before it");
});

test("a fork shows its seam, and leads to its original", async (t) => {
  const bed = await Bed.start(t);
  const shared = numbered(0, 3);
  const original = bed.transcript([...shared, reply("only in the original")]);
  const fork = bed.transcript([
    ...shared.map((it) => ({ ...it, requestSessionId: original.sid })),
    ...numbered(3, 400),
  ]);
  const page = await visit(t, bed, `session/${fork.sid}`);
  await page.getByRole("link", { name: "Forked from" }).click();
  await replyInSight(page, "line 3");
  assert.equal(await page.locator(".seam + article").textContent(), "line 3");
  await page.getByRole("link", { name: "the original session" }).click();
  await sees(page, "only in the original");
  await gone(page.locator(".seam"));
});
