// What the page shows when it cannot know.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { test } from "node:test";
import { Bed, BINARY } from "./support/bed";
import { gone, sees, visit } from "./support/browser";
import { bystander } from "./support/bystander";
import { prompt, reply, title } from "./support/records";

const UNSURE = "Cannot tell whether anything needs you";

test("a home that cannot be read is named, and is not taken for an empty one", async (t) => {
  const bed = await Bed.start(t);
  const page = await visit(t, bed);
  await sees(page, "Nothing needs you", "No sessions yet", `Looking in ${bed.path(".claude")}`);
  chmodSync(bed.path(".claude/sessions"), 0);
  await sees(page, UNSURE);
  await sees(page.getByRole("alert"), bed.path(".claude"));
  assert.equal(await page.getByText(/No sessions yet|Nothing needs you/).count(), 0);
  chmodSync(bed.path(".claude/sessions"), 0o700);
  await sees(page, "Nothing needs you");
});

test("a transcript that cannot be read says so, and its page recovers", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running([title("Guarded"), prompt("before")]);
  const page = await visit(t, bed, `session/${session.sid}`);
  await sees(page.locator(".message"), "before");
  rmSync(session.file);
  await page.locator(".conversation").getByRole("alert").waitFor();

  bed.transcript([reply("readable again")], session.sid);
  await sees(page.locator(".reply"), "readable again");
  chmodSync(session.file, 0);
  await page.reload();
  await page.getByRole("alert").first().waitFor();
  assert.equal(await page.getByText("Nothing has been said yet").count(), 0);
  chmodSync(session.file, 0o600);
  await sees(page.locator(".reply"), "readable again");
  await gone(page.getByRole("alert"));
});

test("a broker that cannot reach its mesh says that machines may be missing", async (t) => {
  const bed = await Bed.start(t);
  await bed.killBroker();
  const notNats = (await bystander(t)).url.replace("http", "nats");
  execFileSync(BINARY, ["mesh-key", bed.path("mesh.key")], { env: { HOME: bed.home } });
  await bed.startBroker(["--nats", notNats, "--mesh-key-file", bed.path("mesh.key")]);
  const page = await visit(t, bed);
  await sees(page, "Other machines may be missing", UNSURE);
  assert.equal(await page.getByText("No sessions yet").count(), 0);
});

test("offline, the page claims nothing, and a view first opened then comes with the broker", async (t) => {
  const bed = await Bed.start(t);
  await bed.running([title("Quiet"), reply("its words")]);
  const page = await visit(t, bed);
  await sees(page, "Nothing needs you", "Quiet");
  await bed.killBroker();
  await sees(page, "Offline.", UNSURE);
  await page.getByRole("link", { name: "Quiet" }).click();
  await sees(page, "Waiting for the broker");
  await bed.startBroker();
  await sees(page.locator(".reply"), "its words");
});
