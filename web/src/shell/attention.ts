// Reaches a person who is looking elsewhere: a count in the tab's title, and notifications.

import { effect, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { needy, reasonOf, sessionLink, sessions, titleOf } from "../sessions/roster";
import { notifications } from "./preferences";

const viewTitle = signal("");

export function useTitle(title: string): void {
  useEffect(() => {
    viewTitle.value = title;
    return () => {
      if (viewTitle.value === title) viewTitle.value = "";
    };
  }, [title]);
}

effect(() => {
  const count = needy.value.length;
  document.title = `${count ? `(${count}) ` : ""}${viewTitle.value && `${viewTitle.value} · `}ccmsg`;
});

/** Android has the class, but lets only a service worker use it. */
export const canNotify = "Notification" in globalThis && !navigator.userAgent.includes("Android");
export const notificationsBlocked = signal(false);

export async function toggleNotifications(): Promise<void> {
  const wanted = notifications.value === "off";
  const granted = wanted && (await Notification.requestPermission()) === "granted";
  notificationsBlocked.value = wanted && !granted;
  notifications.value = granted ? "on" : "off";
}

/** What each session last needed, so that a reconnect announces nothing twice. */
const announced = new Map<string, string>();
let isFirstList = true;

effect(() => {
  if (!sessions.value) return;
  for (const session of sessions.value) {
    if (!needy.value.includes(session)) {
      announced.delete(session.sid);
      continue;
    }
    const need = `${session.state} ${session.waiting_since ?? session.api_error?.occurred_at}`;
    const isNews = !isFirstList && announced.get(session.sid) !== need;
    announced.set(session.sid, need);
    if (isNews && canNotify && notifications.peek() === "on") {
      new Notification(titleOf(session), { body: reasonOf(session), tag: session.sid }).onclick = () => {
        focus();
        location.hash = sessionLink(session);
      };
    }
  }
  isFirstList = false;
});
