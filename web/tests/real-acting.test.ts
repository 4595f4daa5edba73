// The page's controls, on the real Claude Code.

import assert from "node:assert/strict";
import { existsSync, mkdirSync } from "node:fs";
import { test } from "node:test";
import { Bed, eventually } from "./support/bed";
import { button, gone, PHONE, sees, visit } from "./support/browser";
import { bash, Claude, installLauncher, stopTmux } from "./support/claude";

const option = (label: string): object => ({ label, description: `Choose ${label}` });
const QUESTIONS = [
  { question: "Which size?", header: "Size", multiSelect: false, options: ["Small", "Large"].map(option) },
  { question: "Which extras?", header: "Extras", multiSelect: true, options: ["Lid", "Tray"].map(option) },
];
const PLAN_FILE = String.raw`{{(/[\w./-]+/plans/[\w-]+\.md)}}`;

const SCRIPT = {
  "two things": [{ calls: [bash("touch one"), bash("touch two\ntouch three")] }, { text: "Only one, then." }],
  "ask me": [{ tool: "AskUserQuestion", input: { questions: QUESTIONS } }, { text: "Order taken." }],
  "plan it": [
    { tool: "EnterPlanMode", input: {} },
    { tool: "Write", input: { file_path: PLAN_FILE, content: "# Paint\n\n1. Sand the door\n" } },
    { tool: "ExitPlanMode", input: {} },
    { tool: "ExitPlanMode", input: {} },
    { text: "Painting now." },
  ],
  "take your time": [bash("touch began && sleep 600")],
  "break down": [{ status: 400, error: "the service said no" }],
};

test("a session is driven from a phone: send, allow, deny, answer, approve, stop and retry", async (t) => {
  const bed = await Bed.start(t);
  const claude = new Claude(bed, SCRIPT, ["--columns", "80"]);
  const sid = await claude.announced("sid");
  const page = await visit(t, bed, `session/${sid}`, PHONE);
  const card = page.getByRole("group", { name: "Needs you" });
  const message = page.getByRole("textbox", { name: "Message" });
  const made = (name: string): boolean => existsSync(bed.path(`shop/${name}`));
  async function send(text: string): Promise<void> {
    await message.fill(text);
    await button(page, "Send").tap();
    await sees(page.locator(".message.person"), text);
  }

  await message.fill("!touch never\nand do two things");
  await page.reload();
  await button(page, "Send").tap();
  await sees(page.locator(".message.person"), "and do two things");
  await sees(card, "wants to run a command", "touch one");
  await button(card, "Allow").dblclick();
  await sees(card, "touch two\ntouch three");
  await card.getByRole("textbox").fill("one is enough");
  await button(card, "Deny and say why").tap();
  await sees(page, "Only one, then.", "You refused", "one is enough");
  assert.deepEqual(["never", "one", "two"].map(made), [false, true, false]);
  assert.equal(await message.inputValue(), "");

  await send("ask me");
  await page.getByRole("link", { name: "Sessions" }).tap();
  await card.getByRole("radio", { name: "Large" }).tap();
  await card.getByRole("checkbox", { name: "Tray" }).tap();
  await card.getByRole("textbox", { name: "And in your own words" }).fill("a straw");
  await button(card, "Answer").tap();
  await sees(page, "Order taken.");
  await page.goBack();
  await sees(page.locator(".answer"), "Large", /Tray.*a straw/);

  await send("plan it");
  await sees(card, "has a plan", "Sand the door");
  await card.getByRole("textbox").fill("mind the hinges");
  await button(card, "Send back").tap();
  await sees(page, "You sent it back");
  await button(card, "Approve").tap();
  await sees(page, "approved", "Painting now.");

  await send("take your time");
  await button(card, "Allow").tap();
  await eventually("the command to start", () => made("began"));
  await button(page, "Stop").tap();
  await sees(page, "You interrupted");

  await send("break down");
  await sees(card, "the service said no");
  bed.write("script.json", JSON.stringify({ "break down": [{ text: "Mended." }] }));
  await button(card, "Retry").tap();
  await gone(card);
});

test("a new session asks for trust first, and an ended one resumes", async (t) => {
  const bed = await Bed.start(t);
  installLauncher(bed, {
    "first words": [{ text: "Under way." }],
    "second words": [{ text: "Back again." }],
  });
  bed.beforeClearing(() => stopTmux(bed));
  mkdirSync(bed.path("fresh"));
  const page = await visit(t, bed);
  page.setDefaultTimeout(60_000);
  const dialog = page.getByRole("dialog");

  await page.keyboard.press("n");
  await dialog.getByLabel("Folder").fill("~/fresh");
  await dialog.getByLabel("First message").fill("first words");
  await button(dialog, "Start").click();
  await sees(dialog, "whether you trust this folder", bed.path("fresh"));
  await sees(page, "0 sessions running");
  await button(dialog, "Trust it and start").click();
  await sees(page.locator(".reply"), "Under way.");

  await button(page, "Kill").click();
  await button(dialog, "Kill session").click();
  await button(page, "Resume").click();
  await button(dialog, "Resume").click();
  await gone(dialog);
  await page.keyboard.press("c");
  await page.keyboard.type("second words");
  await page.keyboard.press("Enter");
  await sees(page.locator(".reply"), "Under way.", "Back again.");
});
