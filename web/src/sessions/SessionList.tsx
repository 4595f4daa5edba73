import "./sessions.css";
import { Layers, SearchX, X } from "lucide-preact";
import type { VNode } from "preact";
import { broker } from "../broker/broker";
import { useAction } from "../broker/hooks";
import { machineParam } from "../broker/mesh";
import type { SessionState, SessionSummary } from "../protocol/types";
import { route, setParams } from "../shell/route";
import { IconButton } from "../ui/buttons";
import { count, plural } from "../ui/format";
import { MachineFilter } from "../ui/Machine";
import { Empty, Loading, Problem } from "../ui/states";
import { Ago } from "../ui/time";
import { Need, Place, StateBadge } from "./parts";
import { needy, sessionLink, sessions, titleOf } from "./roster";

const GROUPS: [name: string, states: SessionState[]][] = [
  ["Needs you", ["waiting", "error"]],
  ["Working", ["busy", "running"]],
  ["Idle", ["idle"]],
  ["Recently ended", ["ended"]],
];

export function SessionList(): VNode {
  const all = sessions.value;
  if (!all) return <Loading what="Loading sessions" />;
  const { filter = "", on } = route.value.params;
  const shown = all.filter((session) => (!on || session.instance === on) && matches(session, filter));
  return (
    <div class="page">
      <header class="page-head">
        <div class="grow">
          <h1>{headline(needy.value.length)}</h1>
          <p class="muted">
            {plural(all.filter(({ state }) => state !== "ended").length, "session")} running
          </p>
        </div>
        <MachineFilter />
        <input
          type="search"
          aria-label="Filter sessions"
          placeholder="Filter by title, repository or branch"
          value={filter}
          onInput={(event) => setParams({ filter: event.currentTarget.value })}
        />
      </header>
      {all.length === 0 && (
        <Empty icon={Layers} title="No sessions yet">
          <p>
            Start <code>claude</code> in any folder and it appears here. Older conversations are in{" "}
            <a href="#/search">search</a>.
          </p>
        </Empty>
      )}
      {all.length > 0 && shown.length === 0 && <Empty icon={SearchX} title="No session matches the filter" />}
      {GROUPS.map(([name, states]) => (
        <Group key={name} name={name} members={shown.filter(({ state }) => states.includes(state))} />
      ))}
    </div>
  );
}

function headline(waiting: number): string {
  if (waiting === 0) return "Nothing needs you";
  return `${plural(waiting, "session")} ${waiting === 1 ? "needs" : "need"} you`;
}

function matches({ title, repo, branch, cwd, sid }: SessionSummary, filter: string): boolean {
  const text = [title, repo, branch, cwd, sid].join(" ").toLowerCase();
  return filter.split(/\s+/).every((word) => text.includes(word.toLowerCase()));
}

function Group({ name, members }: { name: string; members: SessionSummary[] }): VNode | null {
  if (members.length === 0) return null;
  return (
    <section aria-label={name}>
      <h2 class="section-title">
        {name} <span class="count">{members.length}</span>
      </h2>
      <ul class="card rows">
        {members.map((session) => (
          <Row key={session.instance + session.sid} session={session} />
        ))}
      </ul>
    </section>
  );
}

function Row({ session }: { session: SessionSummary }): VNode {
  const { sid, instance, state, todos, context_tokens } = session;
  const forgetting = useAction();
  const forget = (): Promise<unknown> =>
    broker.call("session_last_live_remove", { sid, to_instance: machineParam(instance) });
  return (
    <li class={`session-row ${state}`}>
      <StateBadge state={state} />
      <div class="about">
        <a class="row-link clip" href={sessionLink(session)} data-stop>
          {titleOf(session)}
        </a>
        <p class="facts">
          <Place session={session} />
        </p>
        <Need session={session} />
        <Problem error={forgetting.error} />
      </div>
      <div class="figures">
        <span class="todos">
          {todos && (
            <>
              <progress aria-label="Todos done" value={todos.done} max={todos.total} />
              {todos.done}/{todos.total}
            </>
          )}
        </span>
        <span title="Context size">{context_tokens !== undefined && `${count(context_tokens)} tokens`}</span>
        <Ago at={session.last_activity_at} />
      </div>
      {state === "ended" && (
        <IconButton icon={X} label="Remove from this list" onClick={() => forgetting.run(forget)} />
      )}
    </li>
  );
}
