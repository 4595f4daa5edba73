import type { VNode } from "preact";
import { broker } from "../../broker/broker";
import { useAction } from "../../broker/hooks";
import { Button } from "../../ui/buttons";
import { Problem } from "../../ui/states";
import { isUndecided, linkTo, subjectOf, type Turn, turnsOf, type Workspace } from "../workspace";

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
    subjectOf(turn.request) === missing
      ? isUndecided(turn)
      : turn.preview.state === "requested" && subjectOf(turn.request) !== shown;
  const cancel = (preview_id: string): Promise<void> =>
    run(() => broker.call("live_resolve", { ...target, preview_id, action: "discard" }));
  return (
    <>
      {turnsOf(live)
        .filter(isListed)
        .map(({ request, preview: { preview_id } }) => (
          <div key={preview_id} class="notice other-request" role="status">
            <span class="grow clip">
              A request about <a href={linkTo(subjectOf(request))}>{subjectOf(request) || "the app"}</a> is
              open: {request.instruction}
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
