import { effect, type Signal, signal } from "@preact/signals";

/** A value that outlasts a reload, and is the same in every tab. */
function remembered(name: string, initial: string): Signal<string> {
  const key = `ccmsg.${name}`;
  const value = signal(localStorage.getItem(key) ?? initial);
  effect(() => localStorage.setItem(key, value.value));
  addEventListener("storage", (event) => {
    if (event.key === key) value.value = localStorage.getItem(key) ?? initial;
  });
  return value;
}

/** `system`, `light` or `dark`. */
export const theme = remembered("theme", "system");
/** `off`, `on` while a page is open, or `push`. */
export const notifications = remembered("notifications", "off");

effect(() => {
  document.documentElement.dataset.theme = theme.value;
});
