import { effect, type Signal, signal } from "@preact/signals";

function remembered(name: string, initial: string): Signal<string> {
  const value = signal(localStorage.getItem(`ccmsg.${name}`) ?? initial);
  effect(() => localStorage.setItem(`ccmsg.${name}`, value.value));
  return value;
}

/** `system`, `light` or `dark`. */
export const theme = remembered("theme", "system");
/** `on` or `off`. */
export const notifications = remembered("notifications", "off");

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
