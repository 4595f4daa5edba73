import type { LiveBlock } from "../../protocol/types";

/** The share of their words that two texts must have in common to count as versions of one block. */
const LEAST_LIKENESS = 0.4;

/**
 * The block that `ref` named or, if that was edited, the one most like it. This only decides where
 * something is shown: the person sees the block before anything is asked about it or written over it.
 */
export function successor(blocks: LiveBlock[], ref?: string, markdown = ""): LiveBlock | undefined {
  const same = blocks.find((block) => block.ref === ref);
  if (same) return same;
  const old = wordsOf(markdown);
  let best: { block?: LiveBlock; likeness: number } = { likeness: LEAST_LIKENESS };
  for (const block of blocks) {
    const words = [...wordsOf(block.markdown)];
    const likeness = (2 * words.filter((word) => old.has(word)).length) / (words.length + old.size);
    if (likeness > best.likeness) best = { block, likeness };
  }
  return best.block;
}

/** Scripts without spaces are compared by character. */
function wordsOf(text: string): Set<string> {
  return new Set(text.toLowerCase().match(/[a-z\d]+|\p{L}/gu));
}
