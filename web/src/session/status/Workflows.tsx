import type { AgentTreeNode, AgentTreeWorkflowGroup, SessionWorkflowStatus } from "ccmsg-client";
import { Workflow } from "lucide-preact";
import type { VNode } from "preact";
import { Tree } from "./Agents";
import { Described, Section, WorkState } from "./parts";
import type { StatusProps } from "./StatusPanel";

interface Phase {
  title: string;
  members: AgentTreeNode[];
}

export function Workflows({ status }: StatusProps): VNode | null {
  const { workflows, agent_tree } = status;
  const groups = agent_tree.workflows;
  const unlaunched = groups.filter((group) => workflows.every(({ run_id }) => run_id !== group.workflow_id));
  if (workflows.length + unlaunched.length === 0) return null;
  return (
    <Section title="Workflows" tally={workflows.length + unlaunched.length}>
      {workflows.toReversed().map((run) => (
        <Run
          key={run.task_id}
          run={run}
          group={groups.find(({ workflow_id }) => workflow_id === run.run_id)}
          status={status}
        />
      ))}
      {unlaunched.map((group) => (
        <Run key={group.workflow_id} group={group} status={status} />
      ))}
    </Section>
  );
}

function Run({
  run,
  group,
  status,
}: StatusProps & {
  run?: SessionWorkflowStatus;
  group?: AgentTreeWorkflowGroup;
}): VNode {
  return (
    <div>
      <p class="item">
        <Workflow />
        <Described name={run?.name ?? group?.workflow_id ?? ""}>{run?.summary}</Described>
        {run && <WorkState status={status} id={run.task_id} recorded={run.status} />}
      </p>
      {phasesOf(run, group).map(({ title, members }) => {
        const done = members.filter(({ state }) => state === "done" || state === "completed").length;
        return (
          <div key={title} class="phase">
            <p class="item small">
              <strong class="grow clip">{title}</strong>
              <progress aria-label={`${title}: agents done`} value={done} max={members.length || 1} />
              {done}/{members.length}
            </p>
            <Tree nodes={members} status={status} />
          </div>
        );
      })}
    </div>
  );
}

/** Until a run ends its phases are not declared, but its journal already says which one each agent is in. */
function phasesOf(run?: SessionWorkflowStatus, group?: AgentTreeWorkflowGroup): Phase[] {
  const declared = group?.phases ?? run?.phases.map(({ title }) => ({ title, members: [] })) ?? [];
  const phases = new Map<string, AgentTreeNode[]>(declared.map(({ title, members }) => [title, members]));
  for (const node of group?.unassigned ?? []) {
    const title = run?.agents.find(({ agent_id }) => agent_id === node.agent_id)?.phase_title ?? "Agents";
    phases.set(title, [...(phases.get(title) ?? []), node]);
  }
  return [...phases].map(([title, members]) => ({ title, members }));
}
