import { FileDown, Pencil, Power, SquareTerminal, Variable } from "lucide-preact";
import type { FunctionComponent, VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../../broker/allowed";
import { Button, CopyButton } from "../../ui/buttons";
import type { Session } from "../session";
import { Dump } from "./Dump";
import { Environment } from "./Environment";
import { Kill } from "./Kill";
import { Rename } from "./Rename";
import { Terminal } from "./Terminal";

export interface ActionProps {
  session: Session;
  onClose(): void;
}

const ACTIONS = [
  { name: "Terminal", icon: SquareTerminal, Form: Terminal, op: "session_attach", needsProcess: true },
  { name: "Rename", icon: Pencil, Form: Rename, op: "session_rename", needsProcess: true },
  { name: "Dump", icon: FileDown, Form: Dump, op: "session_dump_write", needsProcess: false },
  { name: "Environment", icon: Variable, Form: Environment, op: "session_env_read", needsProcess: true },
  { name: "Kill", icon: Power, Form: Kill, op: "session_kill", needsProcess: true },
] as const;

export function Actions({ session }: { session: Session }): VNode {
  const [open, setOpen] = useState<{ Form: FunctionComponent<ActionProps> }>();
  const { alive, successor, row } = session;
  return (
    <div class="actions">
      {!alive && !successor && row.resume && (
        <CopyButton named text={row.resume} label="Copy resume command" />
      )}
      {ACTIONS.filter(({ op, needsProcess }) => may(op) && (alive || !needsProcess)).map((action) => (
        <Button tone="quiet" key={action.name} icon={action.icon} onClick={() => setOpen(action)}>
          {action.name}
        </Button>
      ))}
      {open && <open.Form session={session} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
