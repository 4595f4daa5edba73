// How much of the page can be seen.

import { signal } from "@preact/signals";

/** Below this height, as above a phone's keyboard, headings make way for what is being typed. */
const CRAMPED_PX = 480;

export const isVisible = signal(!document.hidden);
document.addEventListener("visibilitychange", () => {
  isVisible.value = !document.hidden;
});

/** Safari lays its keyboard over the page, and reports that only as a smaller visual viewport. */
function fitAboveKeyboard(): void {
  if (!visualViewport) return;
  const height = visualViewport.height * visualViewport.scale;
  const root = document.documentElement;
  root.style.setProperty("--visible-height", `${Math.round(height)}px`);
  root.classList.toggle("cramped", height < CRAMPED_PX);
  if (visualViewport.scale === 1) scrollTo(0, 0);
}

visualViewport?.addEventListener("resize", fitAboveKeyboard);
fitAboveKeyboard();
