// The npm package's followers: every line and entry once and in order, whatever happens meanwhile.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import {
  type Failure,
  followConversation,
  followTranscript,
  is,
  type Piece,
  withRewinds,
} from "ccmsg-client";
import { connectLocal } from "ccmsg-client/node";
import { Bed, eventually, type Session } from "./support/bed";
import { connected } from "./support/client";
import { chained, lines, numbered, prompt, reply } from "./support/records";

/** What a loop holds, by the rules of the package's README. */
class Copy<Append extends { start: number }, Item> {
  items: Item[] = [];
  replacements = 0;
  end = 0;
  readonly ended: Promise<void>;

  constructor(pieces: AsyncIterable<Piece<Append>>, itemsOf: (piece: Append) => Item[]) {
    this.ended = this.#take(pieces, itemsOf);
  }

  async #take(pieces: AsyncIterable<Piece<Append>>, itemsOf: (piece: Append) => Item[]): Promise<void> {
    for await (const piece of pieces) {
      if (piece.replaced) {
        this.replacements++;
        this.items = [];
        this.end = 0;
      }
      assert.equal(piece.start, this.end);
      this.items.push(...itemsOf(piece));
      this.end = piece.end;
    }
  }
}

function linesOf(session: Session): string[] {
  return readFileSync(session.file, "utf8").split("\n").slice(0, -1);
}

function reaches(session: Session, ...copies: { end: number }[]): Promise<void> {
  const size = readFileSync(session.file).length;
  return eventually("the end of the file", () => copies.every(({ end }) => end === size));
}

test("nothing is lost or repeated when the broker is killed in the middle of appends", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 50));
  const remote = await connected(t, bed);
  const local = await connectLocal(bed.path("state"));
  t.after(() => local.close());
  const overWebSocket = new Copy(followTranscript(remote, session), (piece) => piece.lines);
  const overSocket = new Copy(followTranscript(local, session), (piece) => piece.lines);
  const conversation = new Copy(followConversation(remote, session), (piece) => piece.entries);

  let written = 50;
  const writing = setInterval(() => {
    // In two writes, parted inside a character.
    const bytes = Buffer.from(lines([reply(`line ${written++} 端数`)]));
    const middle = bytes.indexOf("端") + 1;
    appendFileSync(session.file, bytes.subarray(0, middle));
    appendFileSync(session.file, bytes.subarray(middle));
  }, 2);
  t.after(() => clearInterval(writing));
  const copies = [overWebSocket, overSocket, conversation];
  for (let kills = 0; kills < 3; kills++) {
    const goal = written + 30;
    await eventually("appends to flow", () => copies.every(({ items }) => items.length > goal));
    await bed.killBroker();
    await bed.startBroker();
  }
  const latecomer = new Copy(followTranscript(remote, session), (piece) => piece.lines);
  await eventually("the latecomer", () => latecomer.items.length > 0);
  clearInterval(writing);

  await reaches(session, ...copies, latecomer);
  for (const copy of [overWebSocket, overSocket, latecomer]) assert.deepEqual(copy.items, linesOf(session));
  assert.deepEqual(
    conversation.items.map(({ body }) => body.kind === "reply" && Number(body.text.split(" ")[1])),
    Array.from({ length: written }, (_, index) => index),
  );
  for (const { replacements } of copies) assert.equal(replacements, 0);
  remote.close();
  await Promise.all([overWebSocket.ended, conversation.ended, latecomer.ended]);
});

test("a replaced file starts the copy again, also one replaced while the broker was away", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 20));
  const broker = await connected(t, bed);
  const transcript = new Copy(followTranscript(broker, session), (piece) => piece.lines);
  const conversation = new Copy(followConversation(broker, session), (piece) => piece.entries);

  async function holdsTheFile(replacements: number): Promise<void> {
    await eventually(
      "the news",
      () => Math.min(transcript.replacements, conversation.replacements) >= replacements,
    );
    await reaches(session, transcript, conversation);
    assert.deepEqual(transcript.items, linesOf(session));
    assert.equal(conversation.items.length, transcript.items.length);
  }
  function replace(records: object[]): void {
    writeFileSync(bed.path("next"), lines(records));
    renameSync(bed.path("next"), session.file);
  }

  await holdsTheFile(0);
  replace(numbered(100, 105));
  await holdsTheFile(1);
  await bed.killBroker();
  replace(numbered(200, 260));
  await bed.startBroker();
  await holdsTheFile(2);
  replace([]);
  await holdsTheFile(3);
  session.append(numbered(300, 302));
  await holdsTheFile(3);
});

test("a slow loop misses nothing, holds up no other, and can carry on in a later run", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 1));
  const broker = await connected(t, bed);
  const slow = followTranscript(broker, session);
  const first = (await slow.next()).value;
  const quick = new Copy(followTranscript(broker, session), (piece) => piece.lines);
  for (let count = 1; count < 100; count++) {
    session.append(numbered(count, count + 1));
    await eventually("the quick loop", () => quick.items.length > count, 1);
  }

  assert.deepEqual((await slow.next()).value?.lines, linesOf(session).slice(1));
  const later = followTranscript(await connected(t, bed), session, { from: first || undefined });
  assert.deepEqual((await later.next()).value?.lines, linesOf(session).slice(1));

  const fromEnd = followTranscript(broker, session, { from: "end" }).next();
  const writing = setInterval(() => session.append([reply("new")]), 20);
  const news = await fromEnd.finally(() => clearInterval(writing));
  assert.match(news.value?.lines[0] ?? "", /"new"/);
});

test("a rewind that came during an outage still marks what it abandoned", async (t) => {
  const bed = await Bed.start(t);
  const turns = chained([prompt("keep"), reply("kept"), prompt("undo"), reply("undone")]);
  const session = await bed.running(turns);
  const copy = new Copy(followConversation(await connected(t, bed), session), (piece) => piece.entries);
  await reaches(session, copy);
  await bed.killBroker();
  session.append([{ ...prompt("instead"), parentUuid: turns[1]?.uuid }]);
  await bed.startBroker();
  await reaches(session, copy);

  const marked = withRewinds(
    copy.items,
    copy.items.filter((entry) => is(entry, "rewind")),
  );
  const abandoned = marked.filter(({ rewound }) => rewound).map(({ body }) => "text" in body && body.text);
  assert.deepEqual(abandoned, ["undo", "undone"]);
});

test("a loop throws what cannot pass, waits through what can, and ends on its signal", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 3));
  const broker = await connected(t, bed);
  await assert.rejects(followTranscript(broker, { sid: randomUUID() }).next(), { code: "session_not_found" });
  const { file_id } = await broker.call("transcript_read", { sid: session.sid });
  const insideALine = followTranscript(broker, session, { from: { end: 5, file_id } });
  await assert.rejects(insideALine.next(), { code: "invalid_args" });

  const problems: (Failure | undefined)[] = [];
  const stop = new AbortController();
  const options = { signal: stop.signal, problem: (failure?: Failure) => problems.push(failure) };
  const copy = new Copy(followTranscript(broker, session, options), (piece) => piece.lines);
  await reaches(session, copy);
  rmSync(session.file);
  await eventually("the problem", () => problems.at(-1)?.code === "not_found");
  bed.transcript(numbered(10, 15), session.sid);
  await reaches(session, copy);
  await eventually("its end", () => problems.at(-1) === undefined);
  assert.deepEqual(copy.items, linesOf(session));
  stop.abort();
  await copy.ended;
});

test("a loop throws once its token is no longer taken", async (t) => {
  const bed = await Bed.start(t);
  const session = await bed.running(numbered(0, 3));
  const broker = await connected(t, bed);
  const pieces = followTranscript(broker, session);
  await pieces.next();
  await bed.killBroker();
  rmSync(bed.path("state/token"));
  await bed.startBroker();
  await assert.rejects(pieces.next(), { code: "forbidden" });
  assert.equal(broker.status.refusal, "token");
});
