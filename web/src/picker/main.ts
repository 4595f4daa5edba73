// Runs inside a proxied app: picks and previews for the editor that frames it, and for no other site.

import { NOTHING_IN_APP, type Show } from "../frame/messages";
import { startPicker } from "../frame/picker";
import { describeInApp } from "./facts";
import { findInApp, rememberPick } from "./identity";
import { Overlay } from "./overlay";

const script = document.currentScript;
const editors = script?.dataset.editors?.split(" ") ?? [];
// A framework that takes over the whole document expects only its own elements in it.
script?.remove();
if (parent !== window) serveEditor();

function serveEditor(): void {
  let editor: string | undefined;
  let wanted: Show = { type: "show", picking: false, ops: [] };
  let overlay: Overlay | undefined;
  let isScheduled = false;

  const picker = startPicker((element) => {
    const facts = element ? describeInApp(element) : NOTHING_IN_APP;
    if (element) rememberPick(element, facts);
    if (editor) parent.postMessage(facts, editor);
  });

  const observer = new MutationObserver((changes) => {
    overlay?.yieldTo(changes);
    if (isScheduled) return;
    isScheduled = true;
    // Before the next paint, so that the preview does not flicker.
    requestAnimationFrame(() => {
      isScheduled = false;
      show();
    });
  });

  /** The element is looked for afresh each time, in the page as the app has it. */
  function show(): void {
    overlay?.yieldTo(observer.takeRecords());
    observer.disconnect();
    overlay?.lift();
    const target = wanted.target && findInApp(wanted.target);
    overlay = target && new Overlay(target, wanted.ops);
    picker.set(wanted.picking, target);
    if (wanted.target) {
      const everything = { subtree: true, childList: true, attributeOldValue: true, characterData: true };
      observer.observe(document, everything);
    }
  }

  addEventListener("message", ({ source, origin, data }: MessageEvent<Show>) => {
    if (source !== parent || !editors.includes(origin) || data?.type !== "show") return;
    editor = origin;
    wanted = data;
    show();
  });
}
