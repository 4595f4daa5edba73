import { FileDown, Pencil, Power, SquareTerminal, Variable } from "lucide-preact";
import type { FunctionComponent, VNode } from "preact";
import { useState } from "preact/hooks";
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
  { name: "Terminal", icon: SquareTerminal, Form: Terminal, needsProcess: true },
  { name: "Rename", icon: Pencil, Form: Rename, needsProcess: true },
  { name: "Dump", icon: FileDown, Form: Dump, needsProcess: false },
  { name: "Environment", icon: Variable, Form: Environment, needsProcess: true },
  { name: "Kill", icon: Power, Form: Kill, needsProcess: true },
];

export function Actions({ session }: { session: Session }): VNode {
  const [open, setOpen] = useState<{ Form: FunctionComponent<ActionProps> }>();
  const { alive, successor, row } = session;
  return (
    <div class="actions">
      {!alive && !successor && row.resume && (
        <CopyButton named text={row.resume} label="Copy resume command" />
      )}
      {ACTIONS.filter(({ needsProcess }) => alive || !needsProcess).map((action) => (
        <Button tone="quiet" key={action.name} icon={action.icon} onClick={() => setOpen(action)}>
          {action.name}
        </Button>
      ))}
      {open && <open.Form session={session} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
