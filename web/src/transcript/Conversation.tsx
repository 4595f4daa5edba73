import "./transcript.css";
import { ArrowDown, GitFork, MessageSquare } from "lucide-preact";
import { Fragment, type VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { isReachable } from "../broker/mesh";
import type { ForkOrigin } from "../protocol/types";
import { link, setParams } from "../shell/route";
import { Button } from "../ui/buttons";
import { Empty, Loading, Problem } from "../ui/states";
import type { Result } from "./entries";
import { Feed, type Source, type View } from "./feed";
import { RowView } from "./RowView";
import { isShown, type Row } from "./stretch";
import { useScroller } from "./useScroller";

interface Props {
  source: Source;
  /** Opens at this record, and not at the end. */
  at?: number;
  origin?: ForkOrigin;
  /** Whether a call without a result may still get one. */
  working: boolean;
}

/** Give it a new `key` for another source or place. */
export function Conversation({ source, at, origin, working }: Props): VNode {
  const [feed] = useState(() => new Feed(source, at));
  const scroller = useScroller(feed);
  const view = feed.view.value;
  const connection = isReachable(source.to_instance) && broker.hello.value;
  useEffect(() => {
    if (connection) feed.resume();
    return () => feed.pause();
  }, [feed, connection]);

  const hasLanded = useRef(false);
  useLayoutEffect(() => {
    if (hasLanded.current || !view) return;
    const target = scroller.ref.current?.querySelector(".sought");
    target?.scrollIntoView({ block: "start" });
    // Once there is something above it, it can stand clear of the edge.
    hasLanded.current = !target || view.start === 0 || scroller.ref.current?.scrollTop !== 0;
  });

  function stayPut(event: Event): void {
    if (event.target instanceof Element && event.target.closest("summary")) feed.following.value = false;
  }

  return (
    <div class="conversation">
      {feed.wasReplaced.value && (
        <p class="notice warn">The transcript was rewritten. This is the new one.</p>
      )}
      <Problem error={feed.error.value}>
        <Button onClick={() => feed.resume()}>Try again</Button>
      </Problem>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keys that scroll need it to hold the focus */}
      <section class="scroller" aria-label="Conversation" tabIndex={0} {...scroller} onClickCapture={stayPut}>
        <div class="entries">
          {!view && !feed.error.value && <Loading what="Loading the conversation" />}
          {view && <Rows view={view} source={source} at={at} origin={origin} working={working} />}
        </div>
      </section>
      <LatestButton
        feed={feed}
        onClick={() => (at === undefined ? feed.toEnd() : setParams({ at: undefined }))}
      />
    </div>
  );
}

function LatestButton({ feed, onClick }: { feed: Feed; onClick(): void }): VNode | null {
  if (feed.following.value) return null;
  return (
    <div class="latest">
      <Button icon={ArrowDown} onClick={onClick}>
        Jump to latest
      </Button>
    </div>
  );
}

function Rows({ view, source, at, origin, working }: Props & { view: View }): VNode {
  const rows = withoutRepeats(view.rows);
  const results = new Map<string, Result>();
  for (const entry of rows.flatMap((row) => row.entries)) {
    if (entry.kind === "result") results.set(entry.callId, entry);
  }
  const isSeam = (row: Row): boolean => row.uuid === origin?.boundary_uuid;
  const drawn = rows.filter((row) => isShown(row) || isSeam(row));
  const sought = at === undefined ? undefined : drawn.find((row) => row.offset >= at && view.start <= at);
  const lastPrompt = rows.findLast((row) => row.entries.some(({ kind }) => kind === "message"));
  const isWhole = view.start === 0 && view.end >= view.size;
  if (drawn.length === 0 && isWhole) return <Empty icon={MessageSquare} title="Nothing has been said yet" />;
  return (
    <>
      {view.start > 0 ? (
        <Loading what="Loading earlier messages" />
      ) : (
        <p class="divider">Start of the conversation</p>
      )}
      {drawn.map((row) => (
        <Fragment key={row.offset}>
          {isShown(row) && (
            <RowView
              row={row}
              results={row.entries.map((entry) =>
                entry.kind === "call" ? results.get(entry.id) : undefined,
              )}
              pending={view.end < view.size || (working && row.offset > (lastPrompt?.offset ?? -1))}
              sought={row === sought && !isSeam(row)}
            />
          )}
          {origin && isSeam(row) && (
            <p class={`divider seam ${row === sought ? "sought" : ""}`} data-offset={row.offset}>
              <GitFork />
              <span>
                Forked here. Everything above was copied from{" "}
                <a href={link("session", origin.sid, { on: source.to_instance })}>the original session</a>.
              </span>
            </p>
          )}
        </Fragment>
      ))}
      {view.end < view.size && <Loading what="Loading later messages" />}
    </>
  );
}

/** Some versions write old records again when a session is resumed. */
function withoutRepeats(rows: Row[]): Row[] {
  const seen = new Set<string>();
  return rows.filter(({ uuid }) => !uuid || (!seen.has(uuid) && seen.add(uuid)));
}
