import type { DevicePairResult } from "ccmsg-client";
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { broker } from "../broker/broker";
import { useAction } from "../broker/hooks";
import { Button, CopyButton } from "../ui/buttons";
import { Problem } from "../ui/states";

export function Invitation({ invitation, onDone }: { invitation: DevicePairResult; onDone(): void }): VNode {
  const { name, link, qr, page, short_code, valid_for_ms } = invitation;
  const hasExpired = useExpiry(valid_for_ms);
  const { run, busy, error } = useAction();
  const withdraw = (): Promise<void> => broker.call("device_revoke", { name }).then(onDone);
  if (hasExpired) {
    return (
      <div class="notice warn" role="alert">
        <span class="grow">The code has expired.</span>
        <Button onClick={onDone}>Start again</Button>
      </div>
    );
  }
  return (
    <div class="invitation stack">
      <QrCode rows={qr} />
      <p>
        Scan this to pair <strong>{name}</strong>.<br />
        Or go to <code>{page}</code> and type:
      </p>
      <code class="short-code">{short_code}</code>
      <p class="muted small">It works once, within {Math.round(valid_for_ms / 60_000)} minutes.</p>
      <div class="actions">
        <CopyButton named text={link} label="Copy the link" />
        <Button disabled={busy} onClick={() => run(withdraw)}>
          Withdraw
        </Button>
      </div>
      <Problem error={error} />
    </div>
  );
}

/** A code also ends with the run of the broker that made it. */
function useExpiry(validForMs: number): boolean {
  const startedAt = broker.hello.value?.started_at;
  const [madeByRun] = useState(startedAt);
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setOver(true), validForMs);
    return () => clearTimeout(timer);
  }, [validForMs]);
  return isOver || startedAt !== madeByRun;
}

/** Dark on light in either theme, since not every camera reads the reverse. */
function QrCode({ rows }: { rows: string[] }): VNode {
  const squares = rows.flatMap((row, y) =>
    [...row].map((module, x) => (module === "1" ? `M${x} ${y}h1v1h-1z` : "")),
  );
  return (
    <svg class="qr" role="img" aria-label="QR code" viewBox={`0 0 ${rows.length} ${rows.length}`}>
      <path d={squares.join("")} fill="black" shape-rendering="crispEdges" />
    </svg>
  );
}
