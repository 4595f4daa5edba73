// Transcript records, shaped as Claude Code writes them.

import { randomUUID } from "node:crypto";

export type Made = { uuid: string } & Record<string, unknown>;

export function lines(records: object[]): string {
  return records.map((it) => `${JSON.stringify(it)}\n`).join("");
}

export function record(type: string, fields: object): Made {
  return { type, uuid: randomUUID(), timestamp: new Date().toISOString(), ...fields };
}

/** Makes each record the child of the one before it. */
export function chained(records: Made[]): Made[] {
  return records.map((made, index) => ({ ...made, parentUuid: records[index - 1]?.uuid ?? null }));
}

export function prompt(text: string): Made {
  return record("user", { origin: { kind: "human" }, message: { content: text } });
}

export function injected(text: string): Made {
  return record("user", { message: { content: text } });
}

export function assistant(block: object, tokens = 1000): Made {
  return record("assistant", {
    message: { model: "model-a", content: [block], usage: { input_tokens: tokens } },
  });
}

export function reply(text: string, tokens?: number): Made {
  return assistant({ type: "text", text }, tokens);
}

export function thinking(text: string): Made {
  return assistant({ type: "thinking", thinking: text });
}

export function apiError(text: string): Made {
  const message = { model: "<synthetic>", content: [{ type: "text", text }] };
  return record("assistant", { isApiErrorMessage: true, message });
}

export function title(customTitle: string): object {
  return { type: "custom-title", customTitle };
}

export function tool(name: string, input: object, output = "done", toolUseResult: object = {}): [Made, Made] {
  const id = randomUUID();
  const result = { type: "tool_result", tool_use_id: id, content: output };
  return [
    assistant({ type: "tool_use", id, name, input }),
    record("user", { message: { content: [result] }, toolUseResult }),
  ];
}

export function todo(id: string, subject: string, update: object = {}): Made[] {
  return [
    ...tool("TaskCreate", { subject }, "created", { task: { id, subject } }),
    ...tool("TaskUpdate", { taskId: id, ...update }, "updated", { success: true }),
  ];
}

export function backgroundShell(description: string): Made[] {
  return tool("Bash", { command: "make", description }, "started", { backgroundTaskId: randomUUID() });
}

/** Replies that say `line N`, for N from `from` up to but not including `to`. */
export function numbered(from: number, to: number): Made[] {
  return Array.from({ length: to - from }, (_, index) => reply(`line ${from + index}`));
}
