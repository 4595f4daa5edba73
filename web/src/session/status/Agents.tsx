// The agent tree. Every node is a link to that agent's transcript.

import type { AgentTreeGroups, AgentTreeNode } from "ccmsg-client";
import { Bot, User } from "lucide-preact";
import type { VNode } from "preact";
import { linkHere, route } from "../../shell/route";
import { Ago } from "../../ui/time";
import { Described, Section, WorkState } from "./parts";
import type { StatusProps } from "./StatusPanel";

export function agentName(node: AgentTreeNode): string {
  return node.teammate_name ?? node.description ?? node.agent_type ?? node.agent_id;
}

export function everyAgent({ teammates, agents, workflows }: AgentTreeGroups): AgentTreeNode[] {
  const members = workflows.flatMap((run) => [
    ...run.phases.flatMap((phase) => phase.members),
    ...run.unassigned,
  ]);
  const withDescendants = (node: AgentTreeNode): AgentTreeNode[] => [
    node,
    ...node.children.flatMap(withDescendants),
  ];
  return [...teammates, ...agents, ...members].flatMap(withDescendants);
}

export function Agents({ status }: StatusProps): VNode | null {
  const { agent_tree } = status;
  if (agent_tree.agents.length === 0) return null;
  return (
    <Section title="Agents" tally={agent_tree.agents.length}>
      <Tree nodes={agent_tree.agents} status={status} />
    </Section>
  );
}

export function Teammates({ status }: StatusProps): VNode | null {
  const { teammates, agent_tree } = status;
  const nodes = agent_tree.teammates;
  const withoutTranscript = teammates.filter(({ name }) =>
    nodes.every((node) => node.teammate_name !== name),
  );
  if (nodes.length + withoutTranscript.length === 0) return null;
  return (
    <Section title="Teammates" tally={nodes.length + withoutTranscript.length}>
      <Tree nodes={nodes} status={status} />
      {withoutTranscript.map(({ name, agent_type, state }) => (
        <p key={name} class="item">
          <User />
          <Described name={name}>{agent_type}</Described>
          <WorkState status={status} id={name} recorded={state} />
        </p>
      ))}
    </Section>
  );
}

export function Tree({ nodes, status }: StatusProps & { nodes: AgentTreeNode[] }): VNode {
  return (
    <ul class="tree">
      {nodes.map((node) => (
        <li key={node.agent_id}>
          <a
            class="item"
            href={linkHere({ agent: node.agent_id, at: undefined, mark: undefined, pane: undefined })}
            aria-current={route.value.params.agent === node.agent_id ? "page" : undefined}
            data-stop
          >
            {node.kind === "teammate" ? <User /> : <Bot />}
            <Described name={agentName(node)}>
              {node.agent_type ?? "agent"}
              {node.last_activity_at !== undefined && [" · ", <Ago key="ago" at={node.last_activity_at} />]}
            </Described>
            <WorkState status={status} id={node.agent_id} recorded={node.state} />
          </a>
          {node.children.length > 0 && <Tree nodes={node.children} status={status} />}
        </li>
      ))}
    </ul>
  );
}
