import { broker } from "../../broker/broker";
import { type Loaded, useLoad } from "../../broker/hooks";
import type { Workspace } from "../workspace";

const RELOADED_FOR = "ccmsg.reloaded-for";
const ELSEWHERE =
  "A running app can be tweaked only from a browser on the machine that serves it. Open the dashboard there.";

/** The origin at which this browser gets a workspace's app, once that has been seen to work. */
export function useProxy({ target }: Workspace, proxy?: string): Loaded<string> {
  const { value, error } = useLoad(
    async () => proxy && { proxy, origin: await reach(proxy, target.to_instance) },
    [proxy],
  );
  return { value: value && value.proxy === proxy ? value.origin : undefined, error };
}

async function reach(proxy: string, instance?: string): Promise<string> {
  const own = broker.hello.peek()?.instance;
  const isLocal = ["127.0.0.1", "localhost"].includes(location.hostname);
  if (!isLocal || (instance && instance !== own)) throw new Error(ELSEWHERE);
  // Under the dashboard's own host name, the app's cookies are not those of a third party.
  const origin = `http://${location.hostname}:${new URL(proxy).port}`;
  const answered = await fetch(`${origin}/__ccmsg/picker.js`, { mode: "no-cors" }).catch(() => undefined);
  if (answered) return origin;
  // This page's policy names only the proxies that there were when it was loaded.
  if (sessionStorage.getItem(RELOADED_FOR) === origin) throw new Error(ELSEWHERE);
  sessionStorage.setItem(RELOADED_FOR, origin);
  location.reload();
  return new Promise(() => {});
}
