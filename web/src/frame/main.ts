// Runs inside the sandboxed frame: becomes the workspace's page, and obeys the editor alone.

import { describe, find } from "./elements";
import type { Load, Show, ToFrame } from "./messages";
import { type Picker, startPicker } from "./picker";
import { preview } from "./preview";

const editor = parent;
let picker: Picker | undefined;
let wanted: Show = { type: "show", picking: false, ops: [] };
let undo: (() => void) | undefined;

function obey({ source, data }: MessageEvent<ToFrame>): void {
  if (source !== editor) return;
  if (data.type === "load") load(data);
  else show(data);
}

function load({ html, runScripts, reveal }: Load): void {
  if (!runScripts) {
    // A policy outlasts the document's contents, and does not stop this script, which already runs.
    const policy = { httpEquiv: "Content-Security-Policy", content: "script-src 'none'" };
    document.head.append(Object.assign(document.createElement("meta"), policy));
  }
  // Opening the document removes every listener.
  document.open();
  addEventListener("message", obey);
  addEventListener("click", stayOnPage);
  const started = startPicker((element) => editor.postMessage(describe(element), "*"));
  addEventListener("load", () => {
    picker = started;
    show(wanted);
    const element = reveal && find(reveal);
    if (element)
      scrollBy({ top: element.getBoundingClientRect().top - innerHeight / 3, behavior: "instant" });
  });
  document.write(html);
  document.close();
}

function show(state: Show): void {
  wanted = state;
  if (!picker) return;
  undo?.();
  const target = state.target && find(state.target);
  undo = target && preview(target, state.ops);
  picker.set(state.picking, target);
}

/** Any other address is refused by the policy, which would leave an error in the page's place. */
function stayOnPage(event: MouseEvent): void {
  const link = event.target instanceof Element ? event.target.closest("[href]") : null;
  if (link && !link.getAttribute("href")?.startsWith("#")) event.preventDefault();
}

addEventListener("message", obey);
