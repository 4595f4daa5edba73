import type { LiveSnapshotResult, LiveWorkspace } from "ccmsg-client";
import { AppWindow, RotateCw } from "lucide-preact";
import type { VNode } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { broker } from "../../broker/broker";
import { useAction } from "../../broker/hooks";
import { Button, IconButton } from "../../ui/buttons";
import { submitted } from "../../ui/keys";
import { Empty, Loading, Problem } from "../../ui/states";
import { Drafts } from "../drafts";
import { Tweaking } from "../page/Tweaking";
import { OtherRequests } from "../turn/OtherRequests";
import { APP, isUndecided, turnsOn, type Workspace } from "../workspace";
import { AppFrame } from "./AppFrame";
import { useProxy } from "./useProxy";

/** An app is no one file, so to the shared editor it is a page that stays at one revision. */
const AS_PAGE: LiveSnapshotResult = { path: APP, revision: 0, sha256: "", format: "html" };

export function AppEditor({ workspace, listed }: { workspace: Workspace; listed?: LiveWorkspace }): VNode {
  const { value: origin, error } = useProxy(workspace, listed?.proxy);
  const disconnect = useAction();
  const drafts = useMemo(() => new Drafts(workspace.target, APP), []);
  useEffect(() => () => drafts.closeUntouched(), [drafts]);
  const asked = turnsOn(workspace.live, APP).findLast(isUndecided)?.request.element;
  const underWay = (asked ?? drafts.all.find(({ picked }) => picked)?.picked?.element)?.page_url;
  const [visit, setVisit] = useState({ path: underWay, count: 0 });

  if (!listed) return <Loading what="Loading the workspace" />;
  const path = visit.path ?? (listed.app ? new URL(listed.app).pathname : "/");
  const go = (to: string): void =>
    setVisit({ path: to.startsWith("/") ? to : `/${to}`, count: visit.count + 1 });
  const address = (
    <form class="actions" onSubmit={(event) => submitted(() => go(event.currentTarget.path.value))(event)}>
      <input name="path" aria-label="Go to a path of the app" placeholder="/" defaultValue={path} />
      <IconButton icon={RotateCw} label="Load the app again" onClick={() => go(path)} />
      <Button tone="quiet" onClick={() => disconnect.run(() => setDevServer(workspace, listed, ""))}>
        Disconnect
      </Button>
    </form>
  );
  return (
    <>
      <OtherRequests workspace={workspace} shown={origin && APP} />
      <Problem error={error ?? disconnect.error} />
      {!listed.app && <NameServer workspace={workspace} listed={listed} />}
      {origin && (
        <Tweaking
          workspace={workspace}
          file={AS_PAGE}
          drafts={drafts}
          shownRevision={0}
          revisions={JSON.stringify(workspace.live.documents)}
          tools={address}
          frame={(state, onPick) => (
            <AppFrame key={visit.count} origin={origin} path={path} state={state} onPick={onPick} />
          )}
        />
      )}
    </>
  );
}

function NameServer({ workspace, listed }: { workspace: Workspace; listed: LiveWorkspace }): VNode {
  const [app, setApp] = useState("http://localhost:5173");
  const { run, busy, error } = useAction();
  return (
    <Empty icon={AppWindow} title="Tweak a running app">
      <p>Start its dev server, and give its address. Nothing is added to its source.</p>
      <form
        class="actions"
        onSubmit={submitted(() => run(() => setDevServer(workspace, listed, app.trim())))}
      >
        <input
          required
          aria-label="Dev server"
          value={app}
          onInput={(event) => setApp(event.currentTarget.value)}
        />
        <Button type="submit" tone="primary" disabled={busy}>
          Open the app
        </Button>
      </form>
      <Problem error={error} />
    </Empty>
  );
}

function setDevServer({ target }: Workspace, { name, dir }: LiveWorkspace, app: string): Promise<unknown> {
  return broker.call("live_workspace_add", { name, dir, app, to_instance: target.to_instance });
}
