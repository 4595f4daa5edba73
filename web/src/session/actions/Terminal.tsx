import type { VNode } from "preact";
import { broker } from "../../broker/broker";
import { useLoad } from "../../broker/hooks";
import { Command } from "../../ui/buttons";
import { Dialog } from "../../ui/Dialog";
import { Loading, Problem } from "../../ui/states";
import type { ActionProps } from "./Actions";

export function Terminal({ session, onClose }: ActionProps): VNode {
  const { value, error } = useLoad(() => broker.call("session_attach", session.target), []);
  return (
    <Dialog title="Go to its terminal" onClose={onClose}>
      <Problem error={error} />
      {!value && !error && <Loading what="Looking for it" />}
      {value && (
        <>
          <p class="muted">Run this on {value.host}.</p>
          <Command text={value.command} label="Copy the command" />
        </>
      )}
    </Dialog>
  );
}
