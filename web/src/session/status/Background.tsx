import { Activity, Bot, Terminal } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../../ui/buttons";
import { duration } from "../../ui/format";
import { Ago } from "../../ui/time";
import { Described, Section, WorkState } from "./parts";
import type { StatusProps } from "./StatusPanel";

const ICONS = { bash: Terminal, monitor: Activity, agent: Bot };
const FIRST_TASKS = 6;

export function Background({ status }: StatusProps): VNode | null {
  const { background } = status;
  const [all, setAll] = useState(false);
  if (background.length === 0) return null;
  const runningFirst = background
    .toReversed()
    .sort((a, b) => Number(b.status === "running") - Number(a.status === "running"));
  return (
    <Section title="Background" tally={background.length}>
      <ul>
        {runningFirst.slice(0, all ? undefined : FIRST_TASKS).map((task) => {
          const Icon = ICONS[task.kind];
          return (
            <li key={task.task_id} class="item">
              <Icon />
              <Described name={task.description || task.task_id}>
                {task.agent_type ?? task.kind} · started <Ago at={task.started_at} />
                {task.ended_at !== undefined && ` · took ${duration(task.ended_at - task.started_at)}`}
              </Described>
              <WorkState status={status} id={task.task_id} recorded={task.status} />
            </li>
          );
        })}
      </ul>
      {!all && background.length > FIRST_TASKS && (
        <Button tone="quiet" onClick={() => setAll(true)}>
          Show all
        </Button>
      )}
    </Section>
  );
}
