import { Circle, CircleCheck, CircleDot, Lock } from "lucide-preact";
import type { VNode } from "preact";
import { Section } from "./parts";
import type { StatusProps } from "./StatusPanel";

export function Todos({ status: { todos }, alive }: StatusProps): VNode | null {
  if (todos.length === 0) return null;
  const open = todos.filter(({ status }) => status !== "completed");
  return (
    <Section title="Todos" tally={`${todos.length - open.length}/${todos.length}`}>
      <ul>
        {todos.map(({ id, subject, status, owner, blocked_by }) => {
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
    </Section>
  );
}
