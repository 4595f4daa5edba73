// Loaded only when there is code to colour.

import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";
import { type ComponentChild, h } from "preact";

const lowlight = createLowlight(common);

export function highlight(text: string, language: string): ComponentChild {
  return lowlight.registered(language) ? lowlight.highlight(language, text).children.map(span) : text;
}

function span(node: RootContent): ComponentChild {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return h("span", { class: [node.properties.className].flat().join(" ") }, node.children.map(span));
}
