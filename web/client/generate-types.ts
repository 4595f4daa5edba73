// Writes src/types.ts from the schemas, which are the only place where a frame's shape is stated.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { compile, type JSONSchema } from "json-schema-to-typescript";

const folder = new URL("../../schemas/", import.meta.url);

/** Points every reference into one bundle. A description beside one would make a copy of its type. */
function localRefs(_key: string, value: { $ref?: string } | null): unknown {
  return value?.$ref ? { $ref: value.$ref.replace(/^[^#]*/, "") } : value;
}

const definitions: Record<string, JSONSchema> = {};
for (const file of readdirSync(folder).sort()) {
  Object.assign(definitions, JSON.parse(readFileSync(new URL(file, folder), "utf8"), localRefs).$defs);
}

/** A dotted name is a whole frame, whose last part is the payload. */
function payload(frame: string): string | undefined {
  const last = definitions[frame]?.allOf?.at(-1);
  return (last?.properties?.data ?? last)?.$ref?.split("/").at(-1);
}

function table(name: string, prefix: string, row: (key: string) => string | undefined): string {
  const keys = Object.keys(definitions).filter((frame) => frame.startsWith(prefix));
  const rows = keys.map((frame) => frame.slice(prefix.length)).map((key) => `  ${key}: ${row(key)};\n`);
  return `export interface ${name} {\n${rows.join("")}}\n`;
}

const $defs = Object.fromEntries(Object.entries(definitions).filter(([name]) => !name.includes(".")));
const types = await compile({ type: "object", $defs }, "Schemas", {
  bannerComment: "// Generated from schemas/ by `npm run types`.",
  additionalProperties: false,
  ignoreMinAndMaxItems: true,
  unreachableDefinitions: true,
});
const ops = table("Ops", "request.", (op) => {
  return `{ args: ${payload(`request.${op}`)}; result: ${payload(`response.${op}`)} }`;
});
const topics = table("Topics", "topic.", (topic) => payload(`topic.${topic}`));
// An editor would show the generator's notes to itself beside each type's description.
const plainTypes = types
  .replace(/( \*\n)? \* This interface was referenced by .*\n \* via the .*\n/g, "")
  .replace("export interface Schemas {}\n", "");
writeFileSync(new URL("src/types.ts", import.meta.url), plainTypes + ops + topics);
