// The policy is switched off here, to show that the page is safe without it.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import type { Page } from "playwright-core";
import { Agent, answering } from "./support/agent";
import { Bed } from "./support/bed";
import { button, sees, visit } from "./support/browser";
import { bystander } from "./support/bystander";
import {
  apiError,
  backgroundShell,
  injected,
  prompt,
  reply,
  thinking,
  title,
  todo,
  tool,
} from "./support/records";

const MARKUP = '"><img src=x id=planted onerror=window.ran=1>';

async function hostile(t: TestContext): Promise<{ text: string; isHarmless(page: Page): Promise<void> }> {
  const { url, seen } = await bystander(t);
  const text = `${MARKUP} ![picture](${url}/a) [one](javascript:window.ran=1) [two](JaVa&#83;cript:1) [three](data:text/html,x)

<script id=planted src="${url}/b"></script>

<iframe id=planted src="${url}/c"></iframe><style id=planted>@import "${url}/d";</style>

\`\`\`"><b/id=planted>\n${MARKUP}\n\`\`\`\n\n\`\`\`html\n${MARKUP}\n\`\`\``;
  async function isHarmless(page: Page): Promise<void> {
    await sees(page, MARKUP);
    assert.equal(
      await page.locator('#planted, main img, main a:not([href^="#/"], [href^="http://"])').count(),
      0,
    );
    assert.equal(await page.evaluate("window.ran"), undefined);
    assert.equal(seen.connections, 0);
  }
  return { text, isHarmless };
}

test("hostile text in every field of a session stays text", async (t) => {
  const [bed, { text, isHarmless }] = [await Bed.start(t), await hostile(t)];
  const cwd = bed.path(MARKUP);
  bed.repository(MARKUP, MARKUP.replaceAll(" ", "/"));
  const file_path = bed.write(`${MARKUP}/${MARKUP}.html`, text);
  const records = [
    title(MARKUP),
    prompt(text),
    thinking(text),
    reply(text),
    reply(`${">".repeat(9000)} deep`),
    ...tool(MARKUP, { [MARKUP]: text, description: text }, text),
    ...tool("constructor", {}),
    ...tool("Edit", { file_path, old_string: "a", new_string: text }),
    ...todo("1", MARKUP, { owner: MARKUP, status: MARKUP }),
    ...backgroundShell(MARKUP),
    ...tool("Workflow", {}, text, { taskId: "w", workflowName: MARKUP, summary: MARKUP }),
    ...tool("Agent", {}, text, {
      status: "teammate_spawned",
      name: MARKUP,
      agent_type: MARKUP,
      color: MARKUP,
    }),
    injected(`<teammate-message teammate_id="<b id=planted>">\n${text}</teammate-message>`),
    injected(`<task-notification><summary>${MARKUP}</summary><result>${text}</result></task-notification>`),
    apiError(text),
  ];
  const session = await bed.running(
    records.map((it) => ({ ...it, cwd })),
    { cwd },
    "",
    { PLAIN: MARKUP },
  );
  await bed.running([], { status: "waiting", waitingFor: MARKUP, name: MARKUP });
  session.agent("ahostile1", { description: MARKUP, agentType: MARKUP }, [reply(text)]);

  const page = await visit(t, bed, "", { bypassCSP: true });
  await sees(page, "2 sessions need you");
  await isHarmless(page);
  await page.goto(`http://${bed.address}/#/search?q=planted`);
  await page.locator("mark").first().waitFor();
  await isHarmless(page);

  await page.goto(`http://${bed.address}/#/session/${session.sid}`);
  await sees(page, "picture (not loaded)", "Agents", "Workflows", "Teammates");
  for (const fold of await page.locator("details:not([open]) > summary").elementHandles()) await fold.click();
  await isHarmless(page);
  for (const opener of [
    page.getByRole("link", { name: /^Open .*html/ }),
    button(page, "Environment"),
    button(page, "Kill"),
  ]) {
    await opener.click();
    await sees(page.locator(".dialog-body"), MARKUP);
    await isHarmless(page);
    await button(page, "Close").click();
  }
});

test("hostile text in documents and from agents stays text", async (t) => {
  const [bed, { text, isHarmless }] = [await Bed.start(t), await hostile(t)];
  bed.write(`site/${MARKUP}.md`, `---\nx: ${MARKUP}\n---\n\nTarget\n\n${text}\n`);
  const agent = await Agent.attach(t, bed, MARKUP);
  const page = await visit(t, bed, "live/site", { bypassCSP: true });
  await page.getByRole("navigation", { name: "Files" }).getByRole("link", { name: "planted" }).click();
  await page.getByText("Target").click();
  await button(page, "Ask agent").click();
  await page.getByLabel("What should change?").fill(MARKUP);
  await button(page, "Send").click();

  const request = answering(await agent.nextRequest());
  await agent.call("live_reply", { ...request, status: "working", message: `Busy ${MARKUP}` });
  await sees(page, `Busy ${MARKUP}`);
  const variant = { label: MARKUP, markdown: text };
  await agent.call("live_submit_markdown", {
    ...request,
    variants: [variant, { ...variant, markdown: "Other" }],
  });
  await page.getByRole("region", { name: "Preview" }).waitFor();
  await isHarmless(page);
  await button(page, "Accept").click();
  await button(page, "History").click();
  await sees(page, "You accepted");
  await isHarmless(page);
});
