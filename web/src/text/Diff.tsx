import "./text.css";
import { diffWordsWithSpace, structuredPatch } from "diff";
import { type ComponentChild, h, type VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Button } from "../ui/buttons";

const DIFF_WITHIN_MS = 200;
const FIRST_LINES = 400;
/** Changed words are not marked in a longer run of changed lines. */
const LONGEST_RUN = 200;

/** Lines begin with `+`, `-` or a space. `newStart` is left out where the place in the file is unknown. */
export interface Hunk {
  newStart?: number;
  lines: string[];
}

export function hunksOf(before: string, after: string): Hunk[] {
  const [old, next] = [before, after].map((text) => (text ? text.replace(/\n?$/, "\n") : "")) as [
    string,
    string,
  ];
  const patch = structuredPatch("", "", old, next, "", "", { context: 3, timeout: DIFF_WITHIN_MS });
  const marked = (sign: string, text: string): string[] => text.split("\n").map((line) => sign + line);
  return patch?.hunks ?? [{ lines: [...marked("-", before), ...marked("+", after)] }];
}

export function Diff({
  before,
  after,
  numbered,
}: {
  before: string;
  after: string;
  numbered?: boolean;
}): VNode {
  const hunks = useMemo(() => hunksOf(before, after), [before, after]);
  return <Hunks hunks={numbered ? hunks : hunks.map(({ lines }) => ({ lines }))} />;
}

export function Hunks({ hunks, uncut }: { hunks: Hunk[]; uncut?: boolean }): VNode {
  const [limit, setLimit] = useState(uncut ? Number.POSITIVE_INFINITY : FIRST_LINES);
  const lines = hunks.flatMap(({ newStart, lines }, index) => {
    const heading = newStart ? [`@Line ${newStart}`] : index > 0 ? ["@⋯"] : [];
    return [...heading, ...lines.filter((line) => !line.startsWith("\\"))];
  });
  return (
    <div class="diff">
      {lines.length === 0 && <div class="place">No difference</div>}
      {lines.slice(0, limit).map((_, index) => diffLine(lines, index))}
      {lines.length > limit && (
        <Button onClick={() => setLimit(limit * 4)}>Show more ({lines.length - limit} lines left)</Button>
      )}
    </div>
  );
}

function diffLine(lines: string[], index: number): VNode {
  const line = lines[index] ?? "";
  const [sign, text] = [line[0], line.slice(1)];
  if (sign !== "+" && sign !== "-") return <div class={sign === "@" ? "place" : ""}>{text}</div>;
  const other = counterpart(lines, index);
  return h(sign === "+" ? "ins" : "del", null, other === undefined ? text : changedWords(other, text));
}

/** The line that this one replaces or is replaced by, when a run of removals is matched one for one. */
function counterpart(lines: string[], index: number): string | undefined {
  const runLength = (from: number, step: number, sign: string): number => {
    let length = 0;
    while (length <= LONGEST_RUN && lines[from + length * step]?.[0] === sign) length++;
    return length;
  };
  const added = lines[index]?.[0] === "+";
  const firstAdded = added ? index - runLength(index, -1, "+") + 1 : index + runLength(index, 1, "-");
  const size = runLength(firstAdded, 1, "+");
  if (size > LONGEST_RUN || size !== runLength(firstAdded - 1, -1, "-")) return undefined;
  return lines[added ? index - size : index + size]?.slice(1);
}

function changedWords(other: string, text: string): ComponentChild {
  const parts = diffWordsWithSpace(other, text, { maxEditLength: 80 })?.filter((part) => !part.removed);
  return parts?.map((part) => (part.added ? h("mark", null, part.value) : part.value)) ?? text;
}
