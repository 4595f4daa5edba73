// What the search page showed at each step of the browser's history, so that Back returns to it.

import { effect } from "@preact/signals";
import { useLayoutEffect } from "preact/hooks";
import { broker } from "../broker/broker";
import type { Answer } from "./useSearch";

const VISITS_KEPT = 20;

export interface Visit {
  answer?: Answer;
  place?: { scrollTop: number; stop: number };
}

const visits = new Map<number, Visit>();

// Nothing of a broker's stays in the page after signing out.
effect(() => {
  if (!broker.hello.value) visits.clear();
});

export function visitNamed(name: number): Visit {
  const visit = visits.get(name) ?? {};
  visits.set(name, visit);
  for (const old of [...visits.keys()].slice(0, -VISITS_KEPT)) visits.delete(old);
  return visit;
}

/** What `j` and `k` step through. */
export function stops(): HTMLElement[] {
  return [...document.querySelectorAll<HTMLElement>(".search [data-stop]")];
}

/** Puts the scroll and the focus back, and remembers them. On a first visit the query takes the focus. */
export function usePlace(visit: Visit): void {
  useLayoutEffect(() => {
    const main = document.querySelector("main");
    if (!main) return;
    const place = visit.place ?? { scrollTop: 0, stop: -1 };
    visit.place = place;
    (stops()[place.stop] ?? document.getElementById("query"))?.focus({ preventScroll: true });
    main.scrollTop = place.scrollTop;

    function noteScroll(): void {
      place.scrollTop = main?.scrollTop ?? 0;
    }
    // Safari gives a link no focus when it is clicked.
    function noteStop({ target }: Event): void {
      const element = target instanceof Element ? target : undefined;
      const stop = element?.closest("[data-stop]") ?? element?.closest(".hit")?.querySelector("[data-stop]");
      place.stop = stops().indexOf(stop as HTMLElement);
      noteScroll();
    }
    const listening = new AbortController();
    main.addEventListener("scroll", noteScroll, listening);
    main.addEventListener("focusin", noteStop, listening);
    main.addEventListener("click", noteStop, listening);
    return () => listening.abort();
  }, [visit]);
}
