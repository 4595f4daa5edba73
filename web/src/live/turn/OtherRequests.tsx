import type { VNode } from "preact";
import { broker } from "../../broker/broker";
import { useAction } from "../../broker/hooks";
import { linkHere } from "../../shell/route";
import { Button } from "../../ui/buttons";
import { Problem } from "../../ui/states";
import { isUndecided, type Turn, turnsOf, type Workspace } from "../workspace";

interface Props {
  workspace: Workspace;
  /** The file whose editor shows its own requests. */
  shown?: string;
  /** The file that was to be opened, and is gone. */
  missing?: string;
}

/** An open request blocks the whole workspace, so it can be cancelled from anywhere, whatever became of its file. */
export function OtherRequests({ workspace: { target, live }, shown, missing }: Props): VNode {
  const { run, busy, error } = useAction();
  const isListed = (turn: Turn): boolean =>
    turn.request.path === missing
      ? isUndecided(turn)
      : turn.preview.state === "requested" && turn.request.path !== shown;
  const cancel = (preview_id: string): Promise<void> =>
    run(() => broker.call("live_resolve", { ...target, preview_id, action: "discard" }));
  return (
    <>
      {turnsOf(live)
        .filter(isListed)
        .map(({ request: { preview_id, path, instruction } }) => (
          <div key={preview_id} class="notice other-request" role="status">
            <span class="grow clip">
              A request about <a href={linkHere({ path })}>{path}</a> is open: {instruction}
            </span>
            <Button disabled={busy} onClick={() => cancel(preview_id)}>
              Cancel request
            </Button>
          </div>
        ))}
      <Problem error={error} />
    </>
  );
}
