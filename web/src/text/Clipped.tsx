import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../ui/buttons";
import { count } from "../ui/format";

const FIRST_CHARS = 20_000;

/** Shows the start of a long text, and more on request: one record can hold megabytes. */
export function Clipped({ text, children }: { text: string; children(shown: string): VNode }): VNode {
  const [limit, setLimit] = useState(FIRST_CHARS);
  return (
    <>
      {children(text.slice(0, limit))}
      {text.length > limit && (
        <Button onClick={() => setLimit(limit * 4)}>
          Show more ({count(text.length - limit)} characters left)
        </Button>
      )}
    </>
  );
}
