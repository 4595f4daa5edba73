// A run of a conversation's entries, and the ways to cut one without losing count of its bytes.

import type { ConversationEntry, EntryBody } from "./types.js";

/** An entry whose body is of one kind. */
export type EntryOf<Kind extends EntryBody["kind"]> = ConversationEntry & {
  body: Extract<EntryBody, { kind: Kind }>;
};

/** Every entry between two byte offsets. */
export interface Stretch {
  start: number;
  end: number;
  entries: ConversationEntry[];
}

/** Narrows an entry to one kind of body. */
export function is<Kind extends EntryBody["kind"]>(
  entry: ConversationEntry,
  kind: Kind,
): entry is EntryOf<Kind> {
  return entry.body.kind === kind;
}

/** Tells an entry from every other of its file. */
export function keyOf({ offset, part = 0 }: ConversationEntry): string {
  return `${offset}.${part}`;
}

export function join(earlier: Stretch, later: Stretch): Stretch {
  return { start: earlier.start, end: later.end, entries: [...earlier.entries, ...later.entries] };
}

/** The front of a stretch, with about `limit` entries. A record's entries stay together. */
export function first(stretch: Stretch, limit: number): Stretch {
  const { start, entries } = stretch;
  const lastKept = entries[limit - 1];
  const end = lastKept && entries.find(({ offset }) => offset > lastKept.offset)?.offset;
  if (end === undefined) return stretch;
  return { start, end, entries: entries.filter(({ offset }) => offset < end) };
}

/** The back of a stretch, with about `limit` entries. */
export function last(stretch: Stretch, limit: number): Stretch {
  const { end, entries } = stretch;
  const start = entries.length > limit ? entries.at(-limit)?.offset : undefined;
  if (start === undefined) return stretch;
  return { start, end, entries: entries.filter(({ offset }) => offset >= start) };
}

/** Marks what these rewinds abandoned. Other entries stay the same objects, so they are not drawn again. */
export function withRewinds(entries: ConversationEntry[], rewinds: EntryOf<"rewind">[]): ConversationEntry[] {
  return entries.map((entry) => {
    const isAbandoned = rewinds.some(
      ({ offset, body }) => body.since <= entry.offset && entry.offset < offset,
    );
    return isAbandoned && !entry.rewound ? { ...entry, rewound: true } : entry;
  });
}
