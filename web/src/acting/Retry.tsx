import type { SessionSummary } from "ccmsg-client";
import { RotateCw } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { useAction } from "../broker/hooks";
import { Button } from "../ui/buttons";
import { Problem } from "../ui/states";
import { type Attempt, once } from "./attempt";
import { isInTouch, targetOf } from "./reach";

/** Give it a new `key` for another error. */
export function Retry({ session, isSettled }: { session: SessionSummary; isSettled: boolean }): VNode {
  const [attempt] = useState<Attempt>({});
  const { run, busy, error } = useAction();
  const retry = (): Promise<unknown> =>
    once(attempt, (idempotency_key) =>
      broker.call("session_retry", { ...targetOf(session), idempotency_key }),
    );
  return (
    <>
      <div class="actions">
        <Button
          icon={RotateCw}
          tone={session.can_retry ? "primary" : undefined}
          disabled={busy || !isInTouch(session)}
          aria-disabled={!isSettled}
          onClick={() => run(retry)}
        >
          Retry
        </Button>
        {!session.can_retry && <span class="muted small grow">It helps only once the cause is gone.</span>}
      </div>
      <Problem error={error} />
    </>
  );
}
