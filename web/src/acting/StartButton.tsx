import { signal } from "@preact/signals";
import type { SessionSummary } from "ccmsg-client";
import { Play, Plus } from "lucide-preact";
import type { VNode } from "preact";
import { may } from "../broker/allowed";
import { Button } from "../ui/buttons";
import { onDemand } from "../ui/onDemand";

const StartDialog = onDemand(async () => (await import("./StartDialog")).StartDialog);

/** The dialog outlives its button, which goes as soon as a resumed session runs. */
const request = signal<{ resumed?: SessionSummary } | undefined>(undefined);

export function askToStart(resumed?: SessionSummary): void {
  request.value = { resumed };
}

export function StartButton({ resumed }: { resumed?: SessionSummary }): VNode | null {
  if (!may(resumed ? "session_resume" : "session_new")) return null;
  return (
    <Button icon={resumed ? Play : Plus} tone="primary" onClick={() => askToStart(resumed)}>
      {resumed ? "Resume" : "New session"}
    </Button>
  );
}

export function RequestedStart(): VNode | null {
  function close(): void {
    request.value = undefined;
  }
  return request.value ? <StartDialog resumed={request.value.resumed} onClose={close} /> : null;
}
