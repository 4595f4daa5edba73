// Browser notifications: one for each time that a session comes to need a person.

import { computed, effect, signal } from "@preact/signals";
import type { SessionSummary } from "ccmsg-client";
import { listedInstances, needy, reasonOf, sessionLink, titleOf } from "../sessions/roster";
import { notifications } from "./preferences";

const KNOWN_KEY = "ccmsg.known-needs";
const KNOWN_NEEDS = 1000;

/** Android has the class, but lets only a service worker use it. */
export const canNotify = "Notification" in globalThis && !navigator.userAgent.includes("Android");

const isPermitted = signal(canNotify && Notification.permission === "granted");
export const isNotifying = computed(() => notifications.value === "on" && isPermitted.value);
export const notificationsBlocked = signal(false);

export async function toggleNotifications(): Promise<void> {
  if (isNotifying.value) {
    notifications.value = "off";
    return;
  }
  isPermitted.value = (await Notification.requestPermission()) === "granted";
  notificationsBlocked.value = !isPermitted.value;
  notifications.value = isPermitted.value ? "on" : "off";
}

function checkPermission(): void {
  isPermitted.value = Notification.permission === "granted";
  if (isPermitted.value) notificationsBlocked.value = false;
}

if (canNotify) {
  // Safari has no event for it, but a person who changed a setting comes back to the page.
  addEventListener("focus", checkPermission);
  addEventListener("storage", checkPermission);
  navigator.permissions?.query({ name: "notifications" }).then(
    (status) => status.addEventListener("change", checkPermission),
    () => {},
  );
}

/** What a machine's first list holds was so before the page opened, and is no news. */
const heardFrom = new Set<string>();

effect(() => {
  // Kept in the browser's storage, so that neither a reload nor a second tab repeats one.
  const known = localStorage.getItem(KNOWN_KEY)?.split("\n") ?? [];
  const fresh = needy.value.filter((session) => !known.includes(needOf(session)));
  for (const session of fresh) {
    if (heardFrom.has(session.instance) && isNotifying.peek()) notify(session);
  }
  for (const instance of listedInstances.value) heardFrom.add(instance);
  if (fresh.length === 0) return;
  localStorage.setItem(KNOWN_KEY, [...known, ...fresh.map(needOf)].slice(-KNOWN_NEEDS).join("\n"));
});

function needOf({ sid, waiting_since, api_error, last_activity_at }: SessionSummary): string {
  return `${sid} ${waiting_since ?? api_error?.occurred_at ?? last_activity_at}`;
}

function notify(session: SessionSummary): void {
  const notification = new Notification(titleOf(session), { body: reasonOf(session), tag: session.sid });
  notification.onclick = () => {
    focus();
    location.hash = sessionLink(session);
  };
}
