import { Circle, CircleCheck, CircleDot, Lock } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Button } from "../../ui/buttons";
import { Section } from "./parts";
import type { StatusProps } from "./StatusPanel";

/** In a longer list, completed todos would push all else out of sight. */
const SHORT_LIST = 12;

export function Todos({ status: { todos }, alive }: StatusProps & { alive: boolean }): VNode | null {
  const [all, setAll] = useState(false);
  if (todos.length === 0) return null;
  const open = todos.filter(({ status }) => status !== "completed");
  const shown = all || todos.length <= SHORT_LIST ? todos : open;
  return (
    <Section title="Todos" tally={`${todos.length - open.length}/${todos.length}`}>
      <ul>
        {shown.map(({ id, subject, status, owner, blocked_by }) => {
          const done = status === "completed";
          const blockers = done ? [] : open.filter((todo) => blocked_by.includes(todo.id));
          const Icon = done
            ? CircleCheck
            : blockers.length > 0
              ? Lock
              : status === "in_progress"
                ? CircleDot
                : Circle;
          return (
            <li
              key={id}
              class={`item todo ${done ? "done" : alive && status === "in_progress" ? "current" : ""}`}
            >
              <Icon role="img" aria-label={status.replace("_", " ")} />
              <span class="grow">
                {subject}
                {owner && <span class="muted small"> · {owner}</span>}
                {blockers.length > 0 && (
                  <span class="blockers small">
                    Blocked by {blockers.map((todo) => todo.subject).join("; ")}
                  </span>
                )}
              </span>
            </li>
          );
        })}
      </ul>
      {shown.length < todos.length && (
        <Button tone="quiet" onClick={() => setAll(true)}>
          Show {todos.length - open.length} completed
        </Button>
      )}
    </Section>
  );
}
