// Both parts show only when the broker is one of several.

import { Monitor } from "lucide-preact";
import type { VNode } from "preact";
import { instances, isMesh, machineName } from "../broker/mesh";
import { route, setParams } from "../shell/route";

export function Machine({ id }: { id: string }): VNode | null {
  if (!isMesh.value) return null;
  return (
    <span class="fact machine" title={id}>
      <Monitor />
      {machineName(id)}
    </span>
  );
}

export function MachineFilter(): VNode | null {
  if (!isMesh.value && !route.value.params.on) return null;
  return (
    <select
      aria-label="Machine"
      value={route.value.params.on ?? ""}
      onChange={(event) => setParams({ on: event.currentTarget.value })}
    >
      <option value="">All machines</option>
      {instances.value.map(({ id, reachable }) => (
        <option key={id} value={id}>
          {machineName(id) + (reachable ? "" : " (unreachable)")}
        </option>
      ))}
    </select>
  );
}
