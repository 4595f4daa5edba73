import { Bell, BellOff } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { IconButton } from "../ui/buttons";
import { AlertsDialog } from "./AlertsDialog";
import { way } from "./way";

export function AlertsButton(): VNode {
  const [isOpen, setOpen] = useState(false);
  const isOn = way.value !== "off";
  return (
    <>
      <IconButton
        icon={isOn ? Bell : BellOff}
        label="Notify me when a session needs me"
        aria-pressed={isOn}
        onClick={() => setOpen(true)}
      />
      {isOpen && <AlertsDialog onClose={() => setOpen(false)} />}
    </>
  );
}
