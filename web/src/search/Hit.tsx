import type { ComponentChild, VNode } from "preact";
import type { SessionSearchHit, SessionSearchMatch } from "../protocol/types";
import { Place, StateBadge } from "../sessions/parts";
import { sessionLink, sessions, titleOf } from "../sessions/roster";
import { CopyButton } from "../ui/buttons";
import { bytes } from "../ui/format";
import { Ago } from "../ui/time";

export function Hit({ hit }: { hit: SessionSearchHit }): VNode {
  const state = sessions.value?.find(
    ({ sid, instance }) => sid === hit.sid && instance === hit.instance,
  )?.state;
  return (
    <li class="card hit">
      <header>
        <div class="grow">
          <a class="hit-title clip" href={sessionLink(hit)} data-stop>
            {titleOf(hit)}
          </a>
          <p class="facts">
            {state && state !== "ended" && <StateBadge state={state} />}
            <Place session={hit} />
            <Ago at={hit.updated_at} />
            <span title={hit.file}>{bytes(hit.size)}</span>
          </p>
        </div>
        {hit.resume && <CopyButton named text={hit.resume} label="Copy resume command" />}
      </header>
      {hit.matches.map((match) => (
        <a
          key={match.offset}
          class="match"
          href={sessionLink(hit, { at: match.offset?.toString() })}
          data-stop
        >
          <span class="speaker">{match.role === "user" ? "You" : "Claude"}</span>
          <span>{highlighted(match)}</span>
        </a>
      ))}
    </li>
  );
}

/** The ranges count code points, where a string's own indices count UTF-16 units. */
function highlighted({ text, highlights = [] }: SessionSearchMatch): ComponentChild[] {
  const points = [...text];
  const parts: ComponentChild[] = [];
  let done = 0;
  for (const { start, end } of highlights) {
    const from = Math.max(start, done);
    parts.push(points.slice(done, from).join(""), <mark>{points.slice(from, end).join("")}</mark>);
    done = Math.max(done, end);
  }
  return [...parts, points.slice(done).join("")];
}
