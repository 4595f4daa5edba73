// Notifications from an open page.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page } from "playwright-core";
import { Bed, eventually } from "./support/bed";
import { blankPage, button, gone, sees, signIn } from "./support/browser";
import { title } from "./support/records";

/** Each tab writes down what it shows, and the permission is the same in all. */
const NOTIFICATIONS = `window.shown = [];
  window.Notification = class {
    static get permission() { return localStorage.permission; }
    static requestPermission = async () => (localStorage.permission ??= "granted");
    constructor(title, { body }) { shown.push(title + ": " + body); window.latest = this; }
    close() {}
  };`;

function until(page: Page, condition: string): Promise<void> {
  return eventually(condition, () => page.evaluate(condition));
}

async function choose(page: Page, way: string): Promise<void> {
  await button(page, "Notify me when a session needs me").click();
  await page.getByRole("radio", { name: way }).click();
}

/** Waits until the page has subscribed, as its own calls are answered after that. */
async function turnOn(page: Page): Promise<void> {
  await choose(page, "While this page is open");
  await button(page, "Send a test").click();
  await until(page, "shown.pop()?.includes('This is a test')");
  await button(page, "Close").click();
}

test("an open page notifies on request, once for each need, however many tabs there are", async (t) => {
  const bed = await Bed.start(t);
  await bed.configure("notify-after = 0");
  const early = await bed.running([title("Early")], { status: "waiting", statusUpdatedAt: Date.now() });
  const late = await bed.running([title("Late")]);
  const page = await blankPage(t);
  await page.context().addInitScript(NOTIFICATIONS);
  await signIn(page, bed);
  await turnOn(page);
  const tab = await page.context().newPage();
  await tab.goto(`http://${bed.address}/`);
  await sees(tab, "1 session needs you");

  late.register({ status: "waiting", waitingFor: "input needed", statusUpdatedAt: Date.now() });
  await until(page, "shown.length > 0");
  assert.deepEqual(await page.evaluate("shown"), ["Late: Waiting: input needed"]);
  await page.evaluate("latest.onclick()");
  await page.getByRole("heading", { name: "Late" }).waitFor();

  // The other tab takes over, and neither it nor the reloaded one repeats anything.
  await page.reload();
  await sees(page.getByRole("group", { name: "Needs you" }), "input needed");
  await button(tab, "Notify me when a session needs me").click();
  await button(tab, "Send a test").click();
  await until(tab, "shown.length > 0");
  await button(tab, "Close").click();
  early.register({ waitingFor: "dialog open", statusUpdatedAt: Date.now() });
  await until(tab, "shown.length > 1");
  assert.deepEqual(await tab.evaluate("shown.slice(1)"), ["Early: Waiting: dialog open"]);
  assert.deepEqual(await page.evaluate("shown"), []);
});

test("the bell follows other tabs and the browser's permission", async (t) => {
  const bed = await Bed.start(t);
  const page = await blankPage(t);
  await page.context().addInitScript(NOTIFICATIONS);
  await signIn(page, bed);
  const tab = await page.context().newPage();
  await tab.goto(`http://${bed.address}/`);
  const ringing = (within: Page) => within.getByRole("button", { pressed: true });

  await turnOn(page);
  await ringing(tab).waitFor();
  await choose(tab, "Off");
  await gone(ringing(page));
  await turnOn(page);
  await page.evaluate("localStorage.permission = 'denied'; dispatchEvent(new Event('focus'))");
  await gone(ringing(page));
  await choose(page, "While this page is open");
  await sees(page.getByRole("alert"), "The browser blocks notifications");
  assert.ok(await page.getByRole("radio", { name: "Off" }).isChecked());
});
