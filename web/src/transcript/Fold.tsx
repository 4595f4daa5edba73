// A line that opens, and what is found inside one.

import { ChevronRight, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { Clipped } from "../text/Clipped";
import { Code } from "../text/Code";

// biome-ignore lint/suspicious/noControlCharactersInRegex: it finds a terminal's colour codes
const COLOUR_CODES = /\x1b\[[\d;]*m/g;

interface Props {
  icon: LucideIcon;
  summary: ComponentChildren;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** Its content is drawn only while it is open. */
export function Fold({ icon: Icon, summary, startsOpen = false, children }: Props): VNode {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details class="fold" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight class="chevron" />
        <Icon />
        {summary}
      </summary>
      {open && <div class="fold-body stack">{children}</div>}
    </details>
  );
}

export function Output({ text, language }: { text: string; language?: string }): VNode {
  return (
    <Clipped text={text}>
      {(shown) => <Code text={shown.replace(COLOUR_CODES, "")} language={language} />}
    </Clipped>
  );
}

export function Images({ sources }: { sources: string[] }): VNode {
  return (
    <>
      {sources.map((source) => (
        <img key={source} class="attached" src={source} alt="Attached" />
      ))}
    </>
  );
}
