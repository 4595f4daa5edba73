// The tab's title, with a count of the sessions that need a person who is looking elsewhere.

import { effect, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { needy } from "../sessions/roster";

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
