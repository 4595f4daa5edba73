// The brokers that this one knows, and the topics to which each of them contributes a value.

import { computed, type ReadonlySignal, signal } from "@preact/signals";
import type { InstanceInfo, Topics } from "../protocol/types";
import { broker } from "./broker";

const announced = signal<InstanceInfo[] | undefined>(undefined);
broker.subscribe("instances", undefined, {
  frame({ instances }) {
    announced.value = instances;
  },
});

export const instances = computed(() => announced.value ?? broker.hello.value?.instances ?? []);
export const isMesh = computed(() => instances.value.length > 1);

/** A machine's name, or the broker's address where that name would not tell two apart. */
export function machineName(id: string): string {
  const host = instances.value.find((instance) => instance.id === id)?.host;
  const unique = instances.value.filter((instance) => instance.host === host).length === 1;
  return host && unique ? host : id.replace(/^wss?:\/\//, "");
}

export function isReachable(id: string | undefined): boolean {
  return instances.value.find((instance) => instance.id === id)?.reachable ?? true;
}

/** For links. A lone broker's name stays out of them, so that bookmarks survive a change of port. */
export function machineParam(id: string): string | undefined {
  return isMesh.value ? id : undefined;
}

/** The latest value from each instance; `undefined` until the first. Subscribed while anything reads it. */
export function perInstance<Family extends "sessions" | "peers" | "live_workspaces">(
  family: Family,
): ReadonlySignal<Map<string, Topics[Family]> | undefined> {
  let latest = new Map<string, Topics[Family]>();
  let unsubscribe: (() => void) | undefined;
  const values = signal<typeof latest | undefined>(undefined, {
    watched() {
      unsubscribe = broker.subscribe(family, undefined, {
        opened() {
          latest = new Map();
        },
        frame(data, instance) {
          values.value = new Map(latest.set(instance, data));
        },
      });
    },
    unwatched: () => unsubscribe?.(),
  });
  return values;
}
