import type { ComponentChildren, VNode } from "preact";

const TONES: [states: RegExp, tone: string][] = [
  [/^(running|active)$/, "busy"],
  [/^(completed|done)$/, "good"],
  [/^(failed|error)$/, "error"],
];
/** States that only a living process can be in. */
const ONGOING = /^(running|active|spawned|idle|start)$/;

/** Work that never recorded its end is neither running nor a success once the process is gone. */
export function WorkState({ state, alive }: { state: string; alive: boolean }): VNode {
  if (!alive && ONGOING.test(state)) {
    return (
      <span class="badge" title="The session ended without recording how this did">
        unknown
      </span>
    );
  }
  return <span class={`badge ${TONES.find(([states]) => states.test(state))?.[1] ?? ""}`}>{state}</span>;
}

export function Section(props: {
  title: string;
  tally?: string | number;
  children: ComponentChildren;
}): VNode {
  return (
    <section aria-label={props.title}>
      <h2 class="section-title">
        {props.title} {props.tally !== undefined && <span class="count">{props.tally}</span>}
      </h2>
      {props.children}
    </section>
  );
}

/** A name above a quieter line. */
export function Described({ name, children }: { name: string; children?: ComponentChildren }): VNode {
  return (
    <span class="grow">
      <span class="clip" title={name}>
        {name}
      </span>
      <span class="muted small clip">{children}</span>
    </span>
  );
}
