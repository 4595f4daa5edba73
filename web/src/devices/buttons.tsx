// The top bar's ways to let a device in, and to sign out.

import { LogOut, Smartphone } from "lucide-preact";
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { may } from "../broker/allowed";
import { broker } from "../broker/broker";
import { signOut } from "../shell/token";
import { IconButton } from "../ui/buttons";
import { DevicesDialog } from "./DevicesDialog";
import { LeaveDialog } from "./LeaveDialog";

export function DevicesButton(): VNode | null {
  const [isOpen, setOpen] = useState(false);
  if (!may("device_pair")) return null;
  return (
    <>
      <IconButton icon={Smartphone} label="Pair a phone" onClick={() => setOpen(true)} />
      {isOpen && <DevicesDialog onClose={() => setOpen(false)} />}
    </>
  );
}

/** A device is asked first, since it cannot sign in again away from the desk. */
export function SignOutButton(): VNode {
  const [isAsking, setAsking] = useState(false);
  const device = broker.hello.value?.device;
  return (
    <>
      <IconButton icon={LogOut} label="Sign out" onClick={device ? () => setAsking(true) : signOut} />
      {isAsking && device && <LeaveDialog name={device.name} onClose={() => setAsking(false)} />}
    </>
  );
}
