import assert from "node:assert/strict";
import { after, type TestContext } from "node:test";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import type { Bed } from "./bed";
import { launch } from "./chromium";

const PATIENCE_MS = 20_000;

export { PHONE } from "./chromium";

let browser: Promise<Browser> | undefined;
after(async () => (await browser)?.close());

/** A page in a fresh profile. An uncaught error in it fails the test. */
export async function blankPage(t: TestContext, options: BrowserContextOptions = {}): Promise<Page> {
  browser ??= launch();
  const context = await (await browser).newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const errors: Error[] = [];
  context.on("weberror", (thrown) => errors.push(thrown.error()));
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors, []);
  });
  return context.newPage();
}

/** Follows the link that `ccmsg serve` prints, and then goes to `place`. */
export async function signIn(page: Page, bed: Bed, place = ""): Promise<Page> {
  await page.goto(`http://${bed.address}/#token=${bed.token}`);
  await page.getByRole("searchbox", { name: "Filter sessions" }).waitFor();
  if (place) await page.goto(`http://${bed.address}/#/${place}`);
  return page;
}

export async function visit(
  t: TestContext,
  bed: Bed,
  place = "",
  options?: BrowserContextOptions,
): Promise<Page> {
  return signIn(await blankPage(t, options), bed, place);
}

export function button(within: Page | Locator, name: string): Locator {
  return within.getByRole("button", { name, exact: true });
}

/** Waits until each of the texts is visible. */
export async function sees(within: Page | Locator, ...texts: (string | RegExp)[]): Promise<void> {
  for (const text of texts) await within.getByText(text).filter({ visible: true }).first().waitFor();
}

/** Waits until it is on the screen with nothing in front of it, and scrolls nothing. */
export async function inSight(locator: Locator): Promise<void> {
  const isUncovered = (element: Element): boolean => {
    const box = element.getClientRects()[0];
    return Boolean(
      box && element.contains(document.elementFromPoint(box.left + 4, box.top + box.height / 2)),
    );
  };
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await locator.first().evaluate(isUncovered))) {
    assert.ok(Date.now() < deadline, `${locator} is not in sight`);
    await locator.page().evaluate("new Promise(requestAnimationFrame)");
  }
}

export function gone(locator: Locator): Promise<void> {
  return locator.first().waitFor({ state: "detached" });
}

export async function clipboard(page: Page): Promise<string> {
  await page.context().grantPermissions(["clipboard-read"]);
  return page.evaluate(() => navigator.clipboard.readText());
}
