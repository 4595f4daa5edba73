// The owner's token: taken from the link, kept for this origin, and never left in the address.

import { effect } from "@preact/signals";
import { broker } from "../protocol/connection";

const KEY = "ccmsg.token";
let offered: string | undefined;

export function signIn(token: string): void {
  offered = token;
  broker.open(token);
}

export function signOut(): void {
  localStorage.removeItem(KEY);
  location.reload();
}

export function signInFromLink(): void {
  const token = takeFromAddress() ?? localStorage.getItem(KEY);
  if (token) signIn(token);
  addEventListener("hashchange", () => {
    const pasted = takeFromAddress();
    if (pasted) signIn(pasted);
  });
  // Only once it has worked, so that a bad link cannot replace a good token.
  effect(() => {
    if (broker.state.value === "online" && offered) localStorage.setItem(KEY, offered);
  });
}

function takeFromAddress(): string | undefined {
  const token = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (token !== undefined) history.replaceState(null, "", "#/");
  return token || undefined;
}
