import type { TestContext } from "node:test";
import type { FrameLocator, Page } from "playwright-core";
import { Agent } from "./agent";
import { Bed } from "./bed";
import { button, visit } from "./browser";

export interface OpenPage {
  bed: Bed;
  page: Page;
  frame: FrameLocator;
  agent: Agent;
}

/** Opens `index.html`, one of `files`, with an agent attached. */
export async function openPage(t: TestContext, files: Record<string, string>): Promise<OpenPage> {
  const bed = await Bed.start(t);
  for (const [name, text] of Object.entries(files)) bed.write(`site/${name}`, text);
  const [agent, page] = [await Agent.attach(t, bed), await visit(t, bed, "live/site?path=index.html")];
  const frame = page.frameLocator("main iframe");
  await frame.locator("h1").waitFor();
  return { bed, page, frame, agent };
}

/** Turns Tweak mode on, and waits until the frame outlines the heading. */
export async function hoverHeading({ page, frame }: OpenPage): Promise<void> {
  await button(page, "Tweak").click();
  do await frame.locator("h1").hover();
  while ((await frame.locator("ccmsg-outline").count()) === 0);
}

export async function askAboutHeading(open: OpenPage, note: string): Promise<void> {
  await hoverHeading(open);
  await open.frame.locator("h1").click();
  await open.page.getByLabel("What should change?").fill(note);
  await open.page.keyboard.press("Enter");
}
