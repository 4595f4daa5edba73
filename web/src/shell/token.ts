// The owner's token: taken from the link, kept for this origin, and never left in the address.
// The browser's storage is the one copy that counts, so every tab is signed in or none is.

import { effect } from "@preact/signals";
import { broker } from "../broker/broker";

const KEY = "ccmsg.token";

/** A token that the person gave this tab, until it has worked and is stored. */
let offered: string | undefined;
/** What this tab last saw in the storage. */
let stored: string | null = null;

export function signIn(token: string): void {
  offered = token;
  broker.open(token);
}

export function signOut(): void {
  localStorage.removeItem(KEY);
  stored = null;
  offered = undefined;
  broker.close();
}

export function signInFromLink(): void {
  stored = localStorage.getItem(KEY);
  const linked = takeFromAddress();
  if (linked) signIn(linked);
  else if (stored) broker.open(stored);

  addEventListener("hashchange", () => {
    const pasted = takeFromAddress();
    if (pasted) signIn(pasted);
  });
  addEventListener("storage", followOtherTabs);
  // A page that comes back from the browser's history heard no events meanwhile.
  addEventListener("pageshow", followOtherTabs);
  effect(() => {
    if (broker.state.value === "online") storeOffered();
  });
}

/** Only once it has worked, so that a bad link cannot replace a good token. */
function storeOffered(): void {
  if (!offered) return;
  localStorage.setItem(KEY, offered);
  stored = offered;
  offered = undefined;
}

function followOtherTabs(): void {
  const token = localStorage.getItem(KEY);
  if (token === stored) return;
  stored = token;
  offered = undefined;
  if (token) broker.open(token);
  else broker.close();
}

function takeFromAddress(): string | undefined {
  const token = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, "", "#/");
  return token || undefined;
}
