// The real binary on a scratch home, and sessions backed by processes that the test started.

import { type ChildProcess, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import {
  appendFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { lines } from "./records";

export const BINARY = resolve(process.env.CCMSG_BIN ?? "../target/debug/ccmsg");
const PATIENCE_MS = 60_000;

export class Bed {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "ccmsg-web-")));
  /** Where the broker listens; the port stays the same across restarts. */
  address = "127.0.0.1:0";
  /** More for each process that it starts. */
  readonly environment: Record<string, string> = {};
  readonly #children: ChildProcess[] = [];
  readonly #stops: (() => unknown)[] = [];
  #broker?: ChildProcess;

  static async start(t: { after(cleanUp: () => unknown): unknown }): Promise<Bed> {
    const bed = new Bed();
    t.after(() => bed.#clear());
    bed.repository("shop", "main");
    mkdirSync(bed.path("site"));
    mkdirSync(bed.path(".claude/sessions"), { recursive: true });
    await bed.startBroker();
    return bed;
  }

  get token(): string {
    return this.read("state/token").trim();
  }

  async startBroker(options: string[] = []): Promise<void> {
    const folders = ["--config-home", this.path(".claude"), "--state-dir", this.path("state")];
    const serve = [
      "serve",
      "--json",
      ...folders,
      "--listen",
      this.address,
      "--workspace",
      `site=${this.path("site")}`,
    ];
    this.#broker = this.#spawnBoundByPermissions([BINARY, ...serve, ...options]);
    this.address = new URL(JSON.parse(await firstLine(this.#broker)).endpoint).host;
  }

  /** Root would otherwise read what a test has closed to the broker. */
  #spawnBoundByPermissions(command: string[]): ChildProcess {
    const bound =
      process.getuid?.() === 0 ? ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] : [];
    const [program = "", ...args] = [...bound, ...command];
    return this.spawn(program, args);
  }

  async killBroker(): Promise<void> {
    if (this.#broker) await end(this.#broker);
  }

  /** Restarts the broker with this config file. */
  async configure(lines: string): Promise<void> {
    await this.killBroker();
    this.write(".config/ccmsg/config.toml", lines);
    await this.startBroker();
  }

  /** What a command of the binary prints. It has to succeed. */
  async run(...args: string[]): Promise<string> {
    const child = this.spawn(BINARY, args, { CCMSG_STATE_DIR: this.path("state") });
    const [printed, [code]] = await Promise.all([
      child.stdout ? text(child.stdout) : "",
      once(child, "exit"),
    ]);
    if (code !== 0) throw new Error(`ccmsg ${args.join(" ")} ended with ${code}: ${printed}`);
    return printed;
  }

  /** For what has to be stopped in its own way. */
  beforeClearing(stop: () => unknown): void {
    this.#stops.push(stop);
  }

  /** Nothing of the test's own environment reaches it but `PATH`, and any tmux that it starts is the bed's own. */
  spawn(program: string, args: string[], env: Record<string, string> = {}): ChildProcess {
    const base = { PATH: `${this.path("bin")}:${process.env.PATH}`, HOME: this.home, TMUX_TMPDIR: this.home };
    const child = spawn(program, args, {
      env: { ...base, ...this.environment, ...env },
      stdio: ["pipe", "pipe", "inherit"],
    });
    this.#children.push(child);
    return child;
  }

  path(name: string): string {
    return resolve(this.home, name);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  write(name: string, content: string | Buffer): string {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
    return this.path(name);
  }

  repository(folder: string, branch: string): void {
    this.write(`${folder}/.git/HEAD`, `ref: refs/heads/${branch}\n`);
    for (const part of ["objects", "refs"]) mkdirSync(this.path(`${folder}/.git/${part}`));
  }

  /** A session that is over, or not yet registered. */
  transcript(records: object[], sid: string = randomUUID()): Session {
    const session = new Session(this, sid);
    this.write(session.file, "");
    session.append(records);
    return session;
  }

  /** `prelude` is shell code that its process runs first. */
  async running(records: object[], entry: object = {}, prelude = "", env = {}): Promise<Session> {
    const session = this.transcript(records);
    session.process = this.spawn("/bin/sh", ["-c", `${prelude}\necho ready; read line`], env);
    await firstLine(session.process);
    session.register({ pid: session.process.pid, ...entry });
    return session;
  }

  async #clear(): Promise<void> {
    for (const stop of this.#stops) await stop();
    await Promise.all(this.#children.map(end));
    await eventually("the last writer to leave", () => remove(this.home));
  }
}

export class Session {
  readonly sid: string;
  readonly file: string;
  process?: ChildProcess;
  readonly #bed: Bed;
  #entry: Record<string, unknown>;

  constructor(bed: Bed, sid: string) {
    this.#bed = bed;
    this.sid = sid;
    this.file = bed.path(`.claude/projects/shop/${sid}.jsonl`);
    this.#entry = { sessionId: sid, cwd: bed.path("shop"), status: "idle" };
  }

  append(records: object[]): void {
    appendFileSync(this.file, lines(records.map((record) => ({ cwd: this.#bed.path("shop"), ...record }))));
  }

  /** Where the record with this uuid begins. */
  offsetOf(uuid: string): number {
    const bytes = readFileSync(this.file);
    return bytes.lastIndexOf("\n", bytes.indexOf(`"uuid":"${uuid}"`)) + 1;
  }

  /** Writes its registry entry, with these fields changed. */
  register(fields: object): void {
    this.#entry = { startedAt: Date.now(), ...this.#entry, ...fields };
    this.#bed.write(`.claude/sessions/${this.#entry.pid}.json`, JSON.stringify(this.#entry));
  }

  /** `folder` lies under `subagents`. */
  agent(id: string, meta: object, records: object[], folder = ""): string {
    const base = join(this.file.replace(".jsonl", ""), "subagents", folder, `agent-${id}`);
    this.#bed.write(`${base}.meta.json`, JSON.stringify(meta));
    return this.#bed.write(
      `${base}.jsonl`,
      lines(records.map((record) => ({ ...record, isSidechain: true }))),
    );
  }

  async crash(): Promise<void> {
    if (this.process) await end(this.process);
  }
}

export async function firstLine(child: ChildProcess): Promise<string> {
  await once(child, "spawn");
  if (child.stdout) for await (const line of createInterface(child.stdout)) return line;
  throw new Error(`${child.spawnfile} ended without a word`);
}

export async function eventually(what: string, holds: () => unknown, everyMs = 20): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  while (!(await holds())) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(everyMs);
  }
}

/** False if something wrote into it meanwhile, as Claude Code does on its way out. */
function remove(folder: string): boolean {
  try {
    rmSync(folder, { recursive: true, force: true });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOTEMPTY") return false;
    throw error;
  }
}

async function end(child: ChildProcess): Promise<void> {
  if (child.kill("SIGKILL")) await once(child, "exit");
}
