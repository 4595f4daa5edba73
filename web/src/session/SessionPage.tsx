import "./session.css";
import { SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { may } from "../broker/allowed";
import { broker, hasCode } from "../broker/broker";
import { useLoad, useTopic } from "../broker/hooks";
import { isReachable, machineName } from "../broker/mesh";
import { titleOf } from "../sessions/roster";
import { useTitle } from "../shell/attention";
import { route } from "../shell/route";
import { Empty, Loading, Problem } from "../ui/states";
import { FileViewer } from "./FileViewer";
import { SessionConversation } from "./SessionConversation";
import { SessionHead } from "./SessionHead";
import { type Session, useSession } from "./session";
import { StatusPanel } from "./status/StatusPanel";

export function SessionPage({ sid }: { sid: string }): VNode {
  const { on } = route.value.params;
  const { value: session, error } = useSession(sid, on);
  if (session) return <Parts session={session} error={error} />;
  if (hasCode(error, "session_not_found")) {
    return (
      <Empty icon={SearchX} title="There is no such session">
        <p>Its transcript was removed, or is in a config home that this broker does not serve.</p>
        <a href="#/">Go to the sessions</a>
      </Empty>
    );
  }
  if (on && !isReachable(on)) return <Loading what={`Waiting for ${machineName(on)}`} />;
  return <div class="page">{error ? <Problem error={error} /> : <Loading what="Loading the session" />}</div>;
}

function Parts({ session, error }: { session: Session; error?: Error }): VNode {
  const { agent, at, file, dir, pane } = route.value.params;
  const { target, row } = session;
  const status = useTopic("session_status", target.sid, target);
  const origin = useLoad(() => broker.call("session_fork_origin", target), []).value?.origin;
  useTitle(titleOf(row));
  return (
    <div class={`session ${pane === "status" ? "shows-status" : ""}`}>
      <SessionHead session={session} origin={origin} doubt={error?.message ?? row.cannot_tell} />
      <div class="session-main">
        <SessionConversation key={`${agent} ${at}`} session={session} status={status.value} origin={origin} />
      </div>
      <StatusPanel session={session} status={status} />
      {(file || dir) && may("file_read") && (
        <FileViewer key={`${file} ${dir}`} target={target} file={file} dir={dir} />
      )}
    </div>
  );
}
