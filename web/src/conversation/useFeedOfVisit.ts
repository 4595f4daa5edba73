import type { Source } from "ccmsg-client";
import { useEffect, useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { isReachable } from "../broker/mesh";
import { route } from "../shell/route";
import { Feed } from "./feed";

const REMEMBERED_FEEDS = 12;

/** The latest feeds by the visit that showed them, so that Back finds a conversation as it was left. */
const feeds = new Map<string, Feed>();

/** The feed of a conversation, kept running while it is shown and its broker can be reached. */
export function useFeedOfVisit(source: Source, at: number | undefined): Feed {
  const name = JSON.stringify([route.value.visit, source, at]);
  const [feed] = useState(() => feeds.get(name) ?? new Feed(source, at));
  useEffect(() => {
    feeds.delete(name);
    feeds.set(name, feed);
    for (const old of [...feeds.keys()].slice(0, -REMEMBERED_FEEDS)) feeds.delete(old);
  }, [name, feed]);

  const connection = isReachable(source.to_instance) && broker.hello.value;
  useEffect(() => {
    if (connection) feed.window.resume();
    return () => feed.window.pause();
  }, [feed, connection]);
  return feed;
}
