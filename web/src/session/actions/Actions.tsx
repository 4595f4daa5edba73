import { FileDown, Pencil, Power, Variable } from "lucide-preact";
import type { FunctionComponent, VNode } from "preact";
import { useState } from "preact/hooks";
import { resumeCommand } from "../../sessions/resume";
import { Button, CopyButton } from "../../ui/buttons";
import type { Session } from "../session";
import { Dump } from "./Dump";
import { Environment } from "./Environment";
import { Kill } from "./Kill";
import { Rename } from "./Rename";

export interface ActionProps {
  session: Session;
  onClose(): void;
}

const ACTIONS = [
  { name: "Rename", icon: Pencil, Form: Rename, needsProcess: true },
  { name: "Dump", icon: FileDown, Form: Dump, needsProcess: false },
  { name: "Environment", icon: Variable, Form: Environment, needsProcess: true },
  { name: "Kill", icon: Power, Form: Kill, needsProcess: true },
];

export function Actions({ session }: { session: Session }): VNode | null {
  const [open, setOpen] = useState<{ Form: FunctionComponent<ActionProps> }>();
  if (!session.about.instance) return null;
  return (
    <div class="actions">
      {!session.alive && <CopyButton named text={resumeCommand(session.about)} label="Copy resume command" />}
      {ACTIONS.filter(({ needsProcess }) => session.alive || !needsProcess).map((action) => (
        <Button key={action.name} icon={action.icon} onClick={() => setOpen(action)}>
          {action.name}
        </Button>
      ))}
      {open && <open.Form session={session} onClose={() => setOpen(undefined)} />}
    </div>
  );
}
