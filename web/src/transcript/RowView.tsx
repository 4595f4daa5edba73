import { Brain, CircleAlert, Info } from "lucide-preact";
import { Component, h, type VNode } from "preact";
import { Clipped } from "../text/Clipped";
import { Markdown } from "../text/Markdown";
import { Clock } from "../ui/time";
import type { Entry, Result } from "./entries";
import { Fold, Images, Output } from "./Fold";
import type { Row } from "./stretch";
import { ToolCall } from "./ToolCall";

interface Props {
  row: Row;
  /** For each entry that is a call, its result. */
  results: (Result | undefined)[];
  pending: boolean;
  sought: boolean;
}

/** A class, so that a new line at the end does not draw every other row again. */
export class RowView extends Component<Props> {
  shouldComponentUpdate(next: Props): boolean {
    const { row, results, pending, sought } = this.props;
    const sameResults = results.every((result, index) => result === next.results[index]);
    return !(sameResults && row === next.row && pending === next.pending && sought === next.sought);
  }

  render({ row, results, pending, sought }: Props): VNode {
    return (
      <article class={sought ? "sought" : ""} data-offset={row.offset}>
        {row.entries.map((entry, index) =>
          h(EntryView, { entry, at: row.at, result: results[index], pending }),
        )}
      </article>
    );
  }
}

function EntryView(props: { entry: Entry; at: number; result?: Result; pending: boolean }): VNode | null {
  const { entry, at, result, pending } = props;
  switch (entry.kind) {
    case "message":
      return (
        <div class={`message ${entry.from === "You" ? "person" : ""}`}>
          <header>
            <strong>{entry.from}</strong> <Clock at={at} />
          </header>
          <Prose text={entry.text} />
          <Images sources={entry.images} />
        </div>
      );
    case "assistant":
      return (
        <div class="reply">
          <Prose text={entry.text} />
        </div>
      );
    case "thinking":
      return (
        <Fold icon={Brain} summary={<span class="muted">Thinking</span>}>
          <Prose text={entry.text} />
        </Fold>
      );
    case "call":
      return <ToolCall call={entry} result={result} pending={pending} />;
    case "note":
      return (
        <Fold icon={Info} summary={<span class="muted clip">{entry.title}</span>}>
          <Output text={entry.text || entry.title} />
        </Fold>
      );
    case "error":
      return (
        <div class="notice bad">
          <CircleAlert />
          <span class="plain">{entry.text}</span>
        </div>
      );
    case "divider":
      return <p class="divider">{entry.text}</p>;
    case "result":
      return null;
  }
}

function Prose({ text }: { text: string }): VNode {
  return <Clipped text={text}>{(shown) => <Markdown text={shown} />}</Clipped>;
}
