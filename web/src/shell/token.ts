// The owner's token: taken from the link, kept for this origin, and never left in the address.
// The browser's storage is the one copy that counts, so every tab is signed in or none is.

import { effect, signal } from "@preact/signals";
import { broker } from "../broker/broker";

const KEY = "ccmsg.token";

/** Why the link from `ccmsg open` did not sign this tab in. */
export const linkProblem = signal<Error | undefined>(undefined);

/** A token that the person gave this tab, until it has worked and is stored. */
let offered: string | undefined;
/** What this tab last saw in the storage. */
let stored: string | null = null;

export function signIn(token: string): void {
  offered = token;
  broker.openWith(token);
}

export function signOut(): void {
  localStorage.removeItem(KEY);
  stored = null;
  offered = undefined;
  broker.close();
}

export function signInFromLink(): void {
  stored = localStorage.getItem(KEY);
  if (!followLink() && stored) broker.openWith(stored);

  addEventListener("hashchange", followLink);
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
  if (token) broker.openWith(token);
  else broker.close();
}

/** Whether the address held a token or a code. */
function followLink(): boolean {
  const [, kind, secret] = /^#(token|code)=(.*)$/.exec(location.hash) ?? [];
  if (kind) history.replaceState(null, "", "#/");
  if (!secret) return false;
  if (kind === "token") signIn(secret);
  else void redeem(secret);
  return true;
}

async function redeem(code: string): Promise<void> {
  try {
    const reply = await fetch("sign-in", { method: "POST", headers: { Authorization: `Bearer ${code}` } });
    const text = await reply.text();
    if (!reply.ok) throw new Error(text);
    signIn(text);
  } catch (error) {
    if (stored) broker.openWith(stored);
    else linkProblem.value = error as Error;
  }
}
