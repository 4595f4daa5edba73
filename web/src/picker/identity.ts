// Whether an element is still the one that was picked. An app reuses nodes for other things and makes
// new ones for the same, so it is known by what it says and where, and not by its node or position.

import type { LiveElement } from "ccmsg-client";
import { matching, textOf } from "../frame/elements";
import { originOf } from "./origin";

/** The last pick, if nothing but its node told it from another element. */
let twin: { path?: string; node: Element } | undefined;

export function rememberPick(node: Element, facts: LiveElement): void {
  twin = sameAs(facts).length > 1 ? { path: facts.element_path, node } : undefined;
}

export function findInApp(picked: LiveElement): HTMLElement | undefined {
  if (picked.page_url?.split(/[?#]/)[0] !== location.pathname) return undefined;
  const same = sameAs(picked);
  if (twin && twin.path === picked.element_path) return same.find((element) => element === twin?.node);
  if (same.length > 0) return same.length === 1 ? same[0] : undefined;

  // One of a kind stays itself while only a number in it changes, as in a counter or a clock.
  const [only, another] =
    picked.selector.includes(":nth-child") || picked.context ? [] : matching(picked.selector);
  const withoutNumbers = (text: string): string => text.replace(/\d+/g, "0");
  if (!only || another || !isOfKind(only, picked)) return undefined;
  return withoutNumbers(textOf(only)) === withoutNumbers(picked.text) ? only : undefined;
}

/** The text of the nearest ancestor that no element like it is in, such as the card of one "Buy" button. */
export function contextOf(element: Element): string {
  const alike = sameAs({ tag: element.localName, text: textOf(element), ...originOf(element) });
  const others = alike.filter((other) => other !== element);
  if (others.length === 0) return "";
  return (
    textsAround(element).find((text) => !others.some((other) => textsAround(other).includes(text))) ?? ""
  );
}

type Likeness = Pick<LiveElement, "tag" | "text" | "component" | "context">;

function sameAs(picked: Likeness): HTMLElement[] {
  return matching(CSS.escape(picked.tag)).filter(
    (element) =>
      textOf(element) === picked.text &&
      isOfKind(element, picked) &&
      (!picked.context || textsAround(element).includes(picked.context)),
  );
}

function isOfKind(element: Element, { tag, component = "" }: Likeness): boolean {
  return element.localName === tag && (originOf(element).component ?? "") === component;
}

function textsAround(element: Element): string[] {
  const parent = element.parentElement;
  return parent && parent !== document.body ? [textOf(parent), ...textsAround(parent)] : [];
}
