import type { VNode } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import { Button } from "../ui/buttons";
import { count } from "../ui/format";
import { Marks, Sought } from "./Marked";

const FIRST_CHARS = 20_000;
/** A mark that lies further in is shown without all that comes before it. */
const FAR_CHARS = 100_000;

/** Shows part of a long text, and more on request: one record can hold megabytes. */
export function Clipped({ text, children }: { text: string; children(shown: string): VNode }): VNode {
  const pattern = useContext(Marks);
  const isSought = useContext(Sought);
  const found = useMemo(
    () => (isSought && pattern ? Math.max(0, text.search(pattern)) : 0),
    [text, pattern, isSought],
  );
  const [before, setBefore] = useState(FIRST_CHARS);
  const [after, setAfter] = useState(FIRST_CHARS);
  const start = found < FAR_CHARS ? 0 : Math.max(0, found - before);
  const end = found + after;
  return (
    <>
      {start > 0 && (
        <p class="more">
          <Button onClick={() => setBefore(before * 4)}>Show more ({count(start)} characters before)</Button>
        </p>
      )}
      {children(text.slice(start, end))}
      {text.length > end && (
        <p class="more">
          <Button onClick={() => setAfter(after * 4)}>
            Show more ({count(text.length - end)} characters left)
          </Button>
        </p>
      )}
    </>
  );
}
