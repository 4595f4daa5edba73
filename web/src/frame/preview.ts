import type { LiveDomOp } from "ccmsg-client";
import { isAllowed } from "./allowlist";

/** Applies all the ops or none. The undo puts back the very nodes that were there, in their order. */
export function preview(element: HTMLElement, ops: LiveDomOp[]): (() => void) | undefined {
  if (ops.length === 0 || !ops.every((op) => isAllowed(op, element.localName))) return undefined;
  const attributes = [...element.attributes].map((node) => ({ node, value: node.value }));
  const children = [...element.childNodes];
  for (const op of ops) apply(element, op);

  return () => {
    // Attributes keep the order in which they were added, so from the first misfit on all are added anew.
    const present = [...element.attributes];
    const misfit = present.findIndex((node, index) => node !== attributes[index]?.node);
    for (const node of misfit < 0 ? [] : present.slice(misfit)) element.removeAttributeNode(node);
    for (const { node, value } of attributes) {
      if (node.value !== value) node.value = value;
      if (!node.ownerElement) element.setAttributeNode(node);
    }
    if (ops.some(({ type }) => type === "setText")) element.replaceChildren(...children);
  };
}

function apply(element: HTMLElement, { type, name = "", prop = "", value = "" }: LiveDomOp): void {
  if (type === "setText") element.textContent = value;
  if (type === "setStyle") element.style.setProperty(prop, value);
  if (type === "setAttr") element.setAttribute(name, value);
  if (type === "removeAttr") element.removeAttribute(name);
  if (type === "addClass") element.classList.add(value);
  if (type === "removeClass") element.classList.remove(value);
}
