// Draws an input box like Claude Code's in a terminal, and obeys `/rename` in it.

import { readFileSync, writeFileSync } from "node:fs";

const entryPath = `${process.env.HOME}/.claude/sessions/${process.pid}.json`;
let typed = "";

function draw() {
  process.stdout.write(`\x1b[2J\x1b[H────\r\n❯\u00a0${typed}\r\n────\x1b[2;${3 + typed.length}H`);
}

process.stdin.setRawMode(true).on("data", (keys) => {
  typed += keys;
  const name = /^\/rename (.*) \r$/.exec(typed)?.[1];
  if (name) {
    writeFileSync(entryPath, JSON.stringify({ ...JSON.parse(readFileSync(entryPath, "utf8")), name }));
    typed = "";
  }
  draw();
});
draw();
