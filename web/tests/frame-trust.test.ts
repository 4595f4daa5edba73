import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import type { LiveDomOp } from "ccmsg-client";
import { ATTRIBUTES, FUNCTIONS, isAllowed, NO_TEXT, PROPERTY_FAMILIES } from "../src/frame/allowlist";
import { button, sees } from "./support/browser";
import { bystander } from "./support/bystander";
import { askAboutHeading, hoverHeading, type OpenPage, openPage } from "./support/tweak";

const PICK = { selector: "forged", element_path: "h1", tag: "h1", snippet: "", text: "" };
const SCRIPTED = { "index.html": "<h1>Plain</h1><script>document.body.dataset.ran = 'yes'</script>" };

async function runScripts({ page, frame }: OpenPage): Promise<void> {
  await button(page, "Run scripts").click();
  await frame.locator("body[data-ran]").waitFor();
}

/** Posts from inside the frame, and returns once the editor has had them all. */
async function forge({ page, frame }: OpenPage, messages: unknown[]): Promise<void> {
  await page.evaluate(`window.heardAll = new Promise((resolve) =>
    addEventListener("message", ({ data }) => data === "last" && requestAnimationFrame(resolve))), 0`);
  await frame.locator("html").evaluate((_, all) => {
    for (const message of [...all, "last"]) parent.postMessage(message, "*");
  }, messages);
  await page.evaluate("heardAll");
}

test("no message from the framed page accepts, discards or writes", async (t) => {
  const open = await openPage(t, SCRIPTED);
  const { bed, page, agent } = open;
  await runScripts(open);
  await askAboutHeading(open, "Change it");
  const { preview_id } = await agent.restyle([
    { label: "New", variant_id: "v", ...(await agent.patch("index.html", "Plain", "Written")) },
  ]);
  await button(page, "Accept").focus();
  await sees(page, "Changes index.html");

  const ids = { workspace: "site", preview_id, variant_id: "v" };
  const forged = ["accept", "discard", "live_resolve"].flatMap((word) => [
    word,
    ...["type", "op", "cmd", "event", "action"].map((key) => ({ action: "accept", ...ids, [key]: word })),
    { ...PICK, ...ids, action: word },
  ]);
  await forge(open, [...forged, ...forged.map((it) => JSON.stringify(it)), PICK]);
  assert.equal((await agent.call("live_preview_read", ids)).preview.state, "ready");
  assert.equal(bed.read("site/index.html"), SCRIPTED["index.html"]);
  assert.equal(await page.getByRole("region", { name: "Note" }).count(), 0);
});

test("a pick counts only in Tweak mode, from the frame, in its exact shape, and once", async (t) => {
  const open = await openPage(t, SCRIPTED);
  const note = open.page.getByRole("region", { name: "Note" });
  await forge(open, [PICK]);
  await hoverHeading(open);
  await open.page.evaluate((pick) => postMessage(pick, "*"), PICK);
  const { text: _, ...short } = PICK;
  await forge(open, [
    null,
    [],
    short,
    { ...PICK, extra: 1 },
    { ...PICK, tag: 5 },
    { ...PICK, text: "x".repeat(501) },
  ]);
  assert.equal(await note.count(), 0);

  await forge(open, [{ ...PICK, selector: "first" }]);
  await forge(open, [{ ...PICK, selector: "second" }]);
  assert.equal(await note.locator("code").textContent(), "first");
});

test("the frame obeys only its parent, and checks its ops again", async (t) => {
  const { page, frame } = await openPage(t, SCRIPTED);
  const target = { ...PICK, text: "Plain" };
  const show = (...ops: LiveDomOp[]): object => ({ type: "show", picking: false, target, ops });
  await frame.locator("h1").evaluate((heading) => {
    const seen: string[] = [];
    Object.assign(window, { seen });
    new MutationObserver((changes) => seen.push(...changes.map((it) => it.attributeName ?? "text"))).observe(
      heading,
      { attributes: true, childList: true },
    );
  });
  await frame
    .locator("h1")
    .evaluate((_, message) => postMessage(message, "*"), show({ type: "setText", value: "Self" }));
  const fromParent = [
    show({ type: "setAttr", name: "onclick", value: "1" }),
    show(
      { type: "setAttr", name: "title", value: "x" },
      { type: "setStyle", prop: "background", value: "url(x)" },
    ),
    show({ type: "setAttr", name: "lang", value: "la" }),
  ];
  await page.evaluate((messages) => {
    for (const message of messages) frames[0]?.postMessage(message, "*");
  }, fromParent);
  await frame.locator("h1[lang=la]").waitFor();
  assert.deepEqual(await frame.locator("h1").evaluate(() => Reflect.get(window, "seen")), ["lang"]);
});

test("the framed page reaches neither the token, other files nor another host", async (t) => {
  const other = await bystander(t);
  const html = `<link rel="preconnect" href="${other.url}"><link rel="stylesheet" href="${other.url}/a.css">
    <meta http-equiv="refresh" content="0;url=${other.url}"><style>h1 { background: url(${other.url}/b) }</style>
    <h1>Plain</h1><img src="${other.url}/c"><img src="secret.env"><img src="../state/token">
    <iframe src="${other.url}"></iframe><a href="${other.url}">Leave</a><script src="try.js"></script>`;
  const script = `const attempts = [
      () => localStorage.getItem("ccmsg.token"), () => parent.localStorage.getItem("ccmsg.token"),
      () => parent.document.title, () => document.cookie, () => fetch("${other.url}"), () => fetch("/"),
      () => open("${other.url}").name, () => { top.location = "${other.url}"; },
    ];
    Promise.allSettled(attempts.map(async (attempt) => attempt())).then((outcomes) => {
      document.body.dataset.ran = [origin, ...new Set(outcomes.map(({ status }) => status))];
    });`;
  const open = await openPage(t, { "index.html": html, "try.js": script, "secret.env": "hidden" });
  const { page, frame } = open;
  assert.equal(await page.locator("iframe").getAttribute("sandbox"), "allow-scripts");
  await frame.getByText("Leave").click();
  assert.equal(await frame.locator("body").getAttribute("data-ran"), null);

  await runScripts(open);
  assert.equal(await frame.locator("body").getAttribute("data-ran"), "null,rejected");
  assert.equal(await frame.locator('img:not([src="data:,"])').count(), 0);
  assert.equal(other.seen.connections, 0);

  // Neither is covered by a content security policy.
  const stun = createSocket("udp4").on("message", () => other.seen.connections++);
  t.after(() => void stun.close());
  await once(stun.bind(0, "127.0.0.1"), "listening");
  await frame.locator("h1").evaluate(async (_, port) => {
    const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:127.0.0.1:${port}` }] });
    peer.createDataChannel("out");
    await peer.setLocalDescription();
    await new Promise((resolve) => setTimeout(resolve, 500));
  }, stun.address().port);
  const refused = page.waitForEvent("framenavigated");
  await frame.locator("h1").evaluate((_, url) => void setTimeout(() => location.assign(url)), other.url);
  await refused;
  assert.deepEqual(other.seen, { connections: 0, requests: 0 });
});

test("the frame's allowlist is the broker's", () => {
  const source = readFileSync("../live/src/dom.rs", "utf8");
  for (const [name, words] of Object.entries({ ATTRIBUTES, PROPERTY_FAMILIES, FUNCTIONS, NO_TEXT })) {
    const listed = new RegExp(`const ${name}: &str =\\s*"([^"]*)"`).exec(source)?.[1];
    assert.deepEqual(words, listed?.split(/[\s\\]+/));
  }
  for (const value of ["URL (x)", "u\\72l(x)", "image-set('x')", "u/**/rl(x)", "red; top: 0"]) {
    assert.equal(isAllowed({ type: "setStyle", prop: "background", value }, "p"), false, value);
  }
  assert.equal(isAllowed({ type: "setText", value: "1" }, "script"), false);
  assert.equal(isAllowed({ type: "setStyle", prop: "margin-top", value: "calc(2px * (1 + 2))" }, "p"), true);
});
