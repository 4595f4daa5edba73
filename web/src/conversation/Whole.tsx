import type { ConversationEntry } from "ccmsg-client";
import type { ComponentChildren, VNode } from "preact";
import { useContext, useState } from "preact/hooks";
import { useLoad } from "../broker/hooks";
import { Sought } from "../text/Marked";
import { Button } from "../ui/buttons";
import { Problem, Spinner } from "../ui/states";
import { useFeed } from "./feed";

interface Props<Entry> {
  entry: Entry;
  /** Fetches the rest without being asked, as in a fold that was just opened. */
  atOnce?: boolean;
  children(entry: Entry): ComponentChildren;
}

/** Draws an entry that the broker may have cut, and fetches the rest on request. */
export function Whole<Entry extends ConversationEntry>({ entry, atOnce, children }: Props<Entry>): VNode {
  const feed = useFeed();
  const isSought = useContext(Sought);
  const [requests, setRequests] = useState(0);
  const isWanted = Boolean(entry.cut) && (atOnce || isSought || requests > 0);
  const { value, error } = useLoad(
    () => (isWanted ? feed.window.whole(entry) : undefined),
    [isWanted, requests],
  );
  const isCut = entry.cut && !value;
  return (
    <>
      {children((value as Entry | undefined) ?? entry)}
      {isCut && <Problem error={error} />}
      {isCut && (
        <p class="more">
          {isWanted && !error ? (
            <Spinner />
          ) : (
            <Button onClick={() => setRequests(requests + 1)}>Show all</Button>
          )}
        </p>
      )}
    </>
  );
}
