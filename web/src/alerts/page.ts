// Shows the broker's alerts while a page is open.

import type { Alert } from "ccmsg-client";
import { broker } from "../broker/broker";
import { optionsOf } from "./options";

/** A phone lets only a service worker notify, and stops a page that is out of sight. */
export const canShowFromPage =
  "Notification" in globalThis && "locks" in navigator && !/Android|Mobile/.test(navigator.userAgent);

export function show(alert: Alert): Notification {
  const notification = new Notification(alert.title, optionsOf(alert));
  notification.onclick = () => {
    focus();
    location.hash = alert.link;
    notification.close();
  };
  return notification;
}

/** One tab of a browser does so at a time, until the returned function is called. */
export function showAlerts(): () => void {
  const stopping = new AbortController();
  const { signal } = stopping;
  navigator.locks.request("ccmsg.alerts", { signal }, () => follow(signal)).catch(() => {});
  return () => stopping.abort();
}

function follow(stop: AbortSignal): Promise<void> {
  if (stop.aborted) return Promise.resolve();
  let isFirst = true;
  let latestId: string | undefined;
  let shown: Notification | undefined;
  const unsubscribe = broker.subscribe("alerts", ({ latest }) => {
    if (!latest) shown?.close();
    // The first was told before this tab listened.
    else if (!isFirst && latest.id !== latestId) shown = show(latest);
    latestId = latest?.id ?? latestId;
    isFirst = false;
  });
  return new Promise((resolve) => stop.addEventListener("abort", () => resolve(unsubscribe())));
}
