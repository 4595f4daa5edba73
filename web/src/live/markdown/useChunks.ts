// Draws only the part of a document that is near the view. Each chunk of blocks starts with a
// `.chunk` element, which has the chunk's whole height while its blocks are left out.

import type { LiveBlock } from "ccmsg-client";
import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const CHUNK_BLOCKS = 40;
/** A document of up to this many blocks is drawn whole, so that the browser's find sees all of it. */
const DRAWN_WHOLE = 200;
const MARGIN_PX = 1200;
/** For guessing the height of what was never drawn. */
const [BLOCK_PX, LINE_PX, LINE_CHARS] = [14, 24, 80];

export interface Chunk {
  start: number;
  end: number;
  /** Given if its blocks are left out. */
  height?: number;
}

/** The blocks at `pinned` are drawn wherever they are. */
export function useChunks(
  root: RefObject<HTMLElement | null>,
  blocks: LiveBlock[],
  pinned: number[],
): Chunk[] {
  const [near, setNear] = useState({ first: 0, last: 0 });
  const heights = useRef(new Map<number, number>()).current;
  const pinnedChunks = new Set(pinned.map((index) => Math.floor(index / CHUNK_BLOCKS)));

  const chunks = Array.from({ length: Math.ceil(blocks.length / CHUNK_BLOCKS) }, (_, index): Chunk => {
    const start = index * CHUNK_BLOCKS;
    const end = Math.min(start + CHUNK_BLOCKS, blocks.length);
    const isNear = near.first <= index && index <= near.last;
    if (isNear || pinnedChunks.has(index) || blocks.length <= DRAWN_WHOLE) return { start, end };
    if (!heights.has(index)) heights.set(index, guessHeight(blocks.slice(start, end)));
    return { start, end, height: heights.get(index) };
  });

  useLayoutEffect(() => {
    function measure(): void {
      const marks = root.current?.getElementsByClassName("chunk");
      const topOf = (index: number): number => marks?.[index]?.getBoundingClientRect().top ?? 0;
      for (const [index, { height }] of chunks.entries()) {
        if (height === undefined) heights.set(index, topOf(index + 1) - topOf(index));
      }
      const first = lastAbove(-MARGIN_PX, chunks.length, topOf);
      const last = lastAbove(innerHeight + MARGIN_PX, chunks.length, topOf);
      if (first !== near.first || last !== near.last) setNear({ first, last });
    }
    measure();
    addEventListener("scroll", measure, true);
    addEventListener("resize", measure);
    return () => {
      removeEventListener("scroll", measure, true);
      removeEventListener("resize", measure);
    };
  });
  return chunks;
}

/** The last chunk that starts above `y`, or the first of all. */
function lastAbove(y: number, count: number, topOf: (index: number) => number): number {
  let low = 0;
  let high = count - 1;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (topOf(middle) <= y) low = middle;
    else high = middle - 1;
  }
  return low;
}

function guessHeight(blocks: LiveBlock[]): number {
  const lines = blocks.reduce((sum, { markdown }) => sum + Math.ceil(markdown.length / LINE_CHARS), 0);
  return blocks.length * BLOCK_PX + lines * LINE_PX;
}
