import "./session.css";
import { ArrowLeft, Bot, GitFork, SearchX } from "lucide-preact";
import type { VNode } from "preact";
import { broker, Failure } from "../broker/broker";
import { useAction, useLoad, useTopic } from "../broker/hooks";
import type { ForkOrigin } from "../protocol/types";
import { Need, Place, StateBadge } from "../sessions/parts";
import { titleOf } from "../sessions/roster";
import { useTitle } from "../shell/attention";
import { linkHere, route, setParams } from "../shell/route";
import { MarkdownSurroundings, type Surroundings } from "../text/Markdown";
import { Conversation } from "../transcript/Conversation";
import { offsetOf } from "../transcript/feed";
import { Button } from "../ui/buttons";
import { Empty, Problem } from "../ui/states";
import { Actions } from "./actions/Actions";
import { FileViewer } from "./FileViewer";
import { type Session, useSession } from "./session";
import { agentName, everyAgent } from "./status/Agents";
import { StatusPanel } from "./status/StatusPanel";

const SURROUNDINGS: Surroundings = { fileLink: (file) => linkHere({ file }) };

export function SessionPage({ sid }: { sid: string }): VNode {
  const { on, agent, run, at, file, dir, pane } = route.value.params;
  const session = useSession(sid, on);
  const { target, row, about, alive } = session;
  const status = useTopic("session_status", sid, target);
  const origin = useLoad(() => broker.call("session_fork_origin", target), []).value?.origin;
  const node = status.value && everyAgent(status.value.agent_tree).find(({ agent_id }) => agent_id === agent);
  const working = agent ? ["running", "active"].includes(node?.state ?? "") : row?.state !== "idle";
  useTitle(titleOf(about));

  if (!status.value && status.error instanceof Failure && status.error.code === "session_not_found") {
    return (
      <Empty icon={SearchX} title="There is no such session">
        <p>Its transcript was removed, or is in a config home that this broker does not serve.</p>
        <a href="#/">Go to the sessions</a>
      </Empty>
    );
  }

  return (
    <div class={`session ${pane === "status" ? "shows-status" : ""}`}>
      <header class="session-head">
        <div class="grow">
          <div class="title-line">
            <h1 class="clip">{titleOf(about)}</h1>
            {about.instance && <StateBadge state={row?.state ?? "ended"} />}
          </div>
          <div class="facts">
            <Place session={about} />
            {about.model && <span>{[about.model, about.effort].filter(Boolean).join(" · ")}</span>}
            {origin && <ForkFact session={session} origin={origin} />}
          </div>
          {row && <Need session={row} />}
        </div>
        <Actions session={session} />
      </header>
      <div class="pane-switch">
        <Button tone="quiet" aria-pressed={pane !== "status"} onClick={() => setParams({ pane: undefined })}>
          Conversation
        </Button>
        <Button tone="quiet" aria-pressed={pane === "status"} onClick={() => setParams({ pane: "status" })}>
          Status
        </Button>
      </div>
      <div class="session-main">
        {agent && (
          <p class="agent-bar">
            <a class="fact" href={linkHere({ agent: undefined, run: undefined, at: undefined })}>
              <ArrowLeft /> Main conversation
            </a>
            <Bot />
            <strong class="clip">{node ? agentName(node) : agent}</strong>
          </p>
        )}
        <MarkdownSurroundings value={SURROUNDINGS}>
          <Conversation
            key={`${agent} ${run} ${at}`}
            source={{ ...target, agent_id: agent, run_id: run }}
            at={at && /^\d+$/.test(at) ? Number(at) : undefined}
            origin={agent ? undefined : origin}
            working={alive && working}
          />
        </MarkdownSurroundings>
      </div>
      <StatusPanel session={session} status={status} />
      {(file || dir) && <FileViewer key={`${file} ${dir}`} session={session} file={file} dir={dir} />}
    </div>
  );
}

function ForkFact({ session, origin }: { session: Session; origin: ForkOrigin }): VNode {
  const seeking = useAction();
  async function goToSeam(): Promise<void> {
    const at = String(await offsetOf(session.target, origin.boundary_uuid));
    if (route.peek().subject !== session.target.sid) return;
    location.assign(linkHere({ at, agent: undefined, run: undefined, pane: undefined }));
  }
  return (
    <>
      <button type="button" class="fact link" disabled={seeking.busy} onClick={() => seeking.run(goToSeam)}>
        <GitFork /> Forked from {origin.sid.slice(0, 8)}
      </button>
      <Problem error={seeking.error} />
    </>
  );
}
