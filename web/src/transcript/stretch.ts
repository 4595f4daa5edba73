// A run of a transcript's lines, parsed, and the ways to cut one without losing count of its bytes.

import { type Entry, entriesOf } from "./entries";
import { parseFields, string } from "./json";

export interface Row {
  offset: number;
  /** Whether `offset` can be trusted. Invalid UTF-8 and oversize records arrive at another length. */
  exact: boolean;
  uuid: string;
  at: number;
  entries: Entry[];
}

/** Every row between two byte offsets. */
export interface Stretch {
  start: number;
  end: number;
  rows: Row[];
}

const utf8 = new TextEncoder();

export function parse(page: { lines: string[]; start: number; end: number }, isAgent: boolean): Stretch {
  const { lines, start, end } = page;
  const lengths = lines.map((line) => utf8.encode(line).length + 1);
  const addsUp = lengths.reduce((sum, length) => sum + length, start) === end;
  const rows: Row[] = [];
  let offset = start;
  for (const [index, line] of lines.entries()) {
    const record = parseFields(line);
    // Older versions mixed their agents' records into the session's own file.
    const isForeign = record.isSidechain === true && !isAgent;
    const entries = isForeign ? [] : entriesOf(record, isAgent ? "Prompt" : "You");
    const [uuid, at] = [string(record.uuid), Date.parse(string(record.timestamp))];
    if (uuid || entries.length > 0 || (index === 0 && !addsUp)) {
      rows.push({ offset, exact: addsUp || index === 0, uuid, at, entries });
    }
    // An inexact offset still has to be distinct, and inside the page.
    offset = Math.min(offset + (lengths[index] ?? 0), end - (lines.length - index - 1));
  }
  return { start, end, rows };
}

export function join(earlier: Stretch, later: Stretch): Stretch {
  return { start: earlier.start, end: later.end, rows: [...earlier.rows, ...later.rows] };
}

/** A result is drawn inside its call, so it takes no room of its own. */
export function isShown(row: Row): boolean {
  return row.entries.some((entry) => entry.kind !== "result");
}

/** The front of a stretch, with about `limit` shown rows. */
export function first(stretch: Stretch, limit: number): Stretch {
  const { start, rows } = stretch;
  const surplus = rows.filter(isShown)[limit];
  const cut = surplus && rows.slice(rows.indexOf(surplus)).find((row) => row.exact);
  return cut ? { start, end: cut.offset, rows: rows.slice(0, rows.indexOf(cut)) } : stretch;
}

/** The back of a stretch, with about `limit` shown rows. */
export function last(stretch: Stretch, limit: number): Stretch {
  const { end, rows } = stretch;
  const shown = rows.filter(isShown);
  const oldest = shown.length > limit ? shown.at(-limit) : undefined;
  const cut = oldest && rows.slice(0, rows.indexOf(oldest) + 1).findLast((row) => row.exact);
  return cut ? { start: cut.offset, end, rows: rows.slice(rows.indexOf(cut)) } : stretch;
}
