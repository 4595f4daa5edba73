// What a record adds to the conversation: who said what.

import type { Hunk } from "../text/Diff";
import { bytes } from "../ui/format";
import { type Fields, fields, list, parseFields, string } from "./json";

export interface Call {
  kind: "call";
  id: string;
  tool: string;
  input: Fields;
}

export interface Result {
  kind: "result";
  callId: string;
  failed: boolean;
  text: string;
  images: string[];
  /** An edit as it was applied. */
  hunks: Hunk[];
  agentId: string;
}

export type Entry =
  | Call
  | Result
  | { kind: "message"; from: string; text: string; images: string[] }
  | { kind: "assistant" | "thinking" | "error" | "divider"; text: string }
  | { kind: "note"; title: string; text: string };

const TEAMMATE = /^(Another Claude session sent a message:|<teammate-message)/;

/** `prompter` names whoever writes the prompts: a person, or for an agent its parent. */
export function entriesOf(record: Fields, prompter: string): Entry[] {
  const blocks = blocksOf(fields(record.message).content);
  const attachment = fields(record.attachment);
  switch (record.type) {
    case "assistant":
      if (record.isApiErrorMessage) return [{ kind: "error", text: textOf(blocks) }];
      return fields(record.message).model === "<synthetic>" ? [] : blocks.flatMap(fromAssistant);
    case "user": {
      const results = blocks.filter((block) => block.type === "tool_result");
      if (results.length > 0) return results.map((block) => resultOf(block, fields(record.toolUseResult)));
      if (record.isCompactSummary) return [{ kind: "note", title: "Summary so far", text: textOf(blocks) }];
      return fromPrompt(blocks, record, prompter);
    }
    case "attachment":
      if (attachment.type !== "queued_command") return [];
      return fromPrompt(blocksOf(attachment.prompt), attachment, prompter);
    case "system":
      if (record.subtype === "compact_boundary") return [{ kind: "divider", text: "Context compacted" }];
      return record.subtype === "local_command" ? (fromHarness(string(record.content)) ?? []) : [];
    case "ccmsg_oversize":
      return [{ kind: "divider", text: `A record of ${bytes(Number(record.bytes))} is too large to show` }];
    default:
      return [];
  }
}

function fromAssistant(block: Fields): Entry[] {
  if (block.type === "tool_use") {
    return [{ kind: "call", id: string(block.id), tool: string(block.name), input: fields(block.input) }];
  }
  const text = string(block.type === "thinking" ? block.thinking : block.text);
  return text.trim() ? [{ kind: block.type === "thinking" ? "thinking" : "assistant", text }] : [];
}

function resultOf(block: Fields, outcome: Fields): Result {
  const content = blocksOf(block.content);
  return {
    kind: "result",
    callId: string(block.tool_use_id),
    failed: block.is_error === true || outcome.success === false,
    text: textOf(content),
    images: imagesOf(content),
    hunks: list(outcome.structuredPatch)
      .map(fields)
      .map((hunk) => ({ newStart: Number(hunk.newStart), lines: list(hunk.lines).map(string) })),
    agentId: string(outcome.agentId),
  };
}

/** Claude Code also writes in the person's turn. Newer records say so; older ones tell by how they begin. */
function fromPrompt(blocks: Fields[], record: Fields, prompter: string): Entry[] {
  const origin = fields(record.origin).kind;
  const isTyped = origin === "human" || (!origin && record.promptSource === "sdk");
  const said = isTyped ? blocks : blocks.filter(({ text }) => !/^\s*<system-reminder>/.test(string(text)));
  const [text, images] = [textOf(said), imagesOf(said)];
  const own = isTyped ? undefined : fromHarness(text.trimStart());
  if (own) return own;
  if (record.isMeta || (!text && images.length === 0)) return [];
  const from = isTyped || !origin ? prompter : origin === "peer" ? "Another session" : "Claude Code";
  return [{ kind: "message", from, text, images }];
}

function fromHarness(text: string): Entry[] | undefined {
  const note = (title: string, body = ""): Entry[] => [{ kind: "note", title, text: body }];
  if (TEAMMATE.test(text)) return text.split("</teammate-message>").flatMap(fromTeammate);
  if (text.startsWith("[Request interrupted")) return [{ kind: "divider", text: "Interrupted" }];
  if (text.startsWith("<task-notification>")) {
    return note(inner(text, "summary") || "Background task", inner(text, "result") || inner(text, "event"));
  }
  if (/^<command-(name|message)>/.test(text)) {
    return note(`${inner(text, "command-name")} ${inner(text, "command-args")}`);
  }
  if (text.startsWith("<bash-input>")) return note(`! ${inner(text, "bash-input")}`);
  const stream = /^<(bash|local-command)-/.exec(text)?.[1];
  if (!stream) return undefined;
  const output = `${inner(text, `${stream}-stdout`)}\n${inner(text, `${stream}-stderr`)}`.trim();
  return output ? note("Output", output) : [];
}

function fromTeammate(part: string): Entry[] {
  const [, from, body = ""] = /<teammate-message teammate_id="([^"]*)"[^>]*>(.*)/s.exec(part) ?? [];
  if (!from || from === "system") return [];
  const signal = string(parseFields(body).type).replaceAll("_", " ");
  if (signal) return [{ kind: "note", title: `${from}: ${signal}`, text: body.trim() }];
  return [{ kind: "message", from: `Teammate ${from}`, text: body.trim(), images: [] }];
}

function inner(text: string, tag: string): string {
  const content = text.split(`<${tag}>`, 2)[1]?.split(`</${tag}>`, 1)[0] ?? "";
  return content.trim().replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
}

function blocksOf(content: unknown): Fields[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : list(content).map(fields);
}

function textOf(blocks: Fields[]): string {
  return blocks
    .map((block) => string(block.text))
    .filter((text) => text.trim())
    .join("\n");
}

function imagesOf(blocks: Fields[]): string[] {
  return blocks
    .map((block) => fields(block.source))
    .filter((source) => source.type === "base64" && /^image\/\w+$/.test(string(source.media_type)))
    .map((source) => `data:${source.media_type};base64,${string(source.data)}`);
}
