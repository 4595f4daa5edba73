import type { LiveNode } from "ccmsg-client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import type { EditorProps } from "../workspace";

/** Within the broker's limits for one call, even at three bytes a character. */
const BATCH_CHARS = 300_000;
const BATCH_TEXTS = 500;

/** `null` for a text that could not be parsed, and is to be shown as written. */
type Trees = Map<string, LiveNode | null>;

/** Has the broker parse the texts that are in view. The result is `undefined` for one that is on its way. */
export function useTrees(
  { workspace, file }: EditorProps,
  texts: string[],
): (text: string) => LiveNode | null | undefined {
  // A text's links depend on the rest of the document, so its tree holds for one revision.
  const version = `${file.revision} ${broker.state.value}`;
  const cache = useRef({ version, trees: new Map() as Trees, earlier: new Map() as Trees });
  if (cache.current.version !== version) {
    const { trees, earlier } = cache.current;
    const standIns = texts.map((text) => [text, trees.get(text) ?? earlier.get(text)] as const);
    const known = standIns.filter((entry): entry is [string, LiveNode] => Boolean(entry[1]));
    cache.current = { version, trees: new Map(), earlier: new Map(known) };
  }
  const { trees, earlier } = cache.current;
  const isFetching = useRef(false);
  const [, setBatches] = useState(0);

  async function fetchTrees(batch: string[]): Promise<void> {
    isFetching.current = true;
    const args = { ...workspace.target, path: file.path, texts: batch };
    const parsed = await broker.call("live_render", args).catch(() => undefined);
    for (const [index, text] of batch.entries()) trees.set(text, parsed?.trees[index] ?? null);
    isFetching.current = false;
    setBatches((count) => count + 1);
  }
  useLayoutEffect(() => {
    const batch = firstBatch(texts.filter((text) => !trees.has(text)));
    if (batch.length > 0 && !isFetching.current) void fetchTrees(batch);
  });
  return (text) => trees.get(text) ?? earlier.get(text) ?? trees.get(text);
}

function firstBatch(texts: string[]): string[] {
  const batch: string[] = [];
  let chars = 0;
  for (const text of new Set(texts)) {
    chars += text.length;
    if (batch.length > 0 && (chars > BATCH_CHARS || batch.length === BATCH_TEXTS)) break;
    batch.push(text);
  }
  return batch;
}
