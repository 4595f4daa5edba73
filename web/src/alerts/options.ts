import type { Alert } from "ccmsg-client";

/** How an alert looks, from a page and from the service worker alike. */
export function optionsOf({ body, tag, link }: Alert): NotificationOptions & { renotify: boolean } {
  return { body, tag, renotify: true, data: { link } };
}
