// Makes a page self-contained, since its frame can fetch nothing.

import { broker } from "../../broker/broker";
import type { Workspace } from "../workspace";
import { resolvePath } from "./addresses";

/** A page can name any file of the workspace, and gets only those that a page is made of. */
const PAGE_PARTS = /^(image\/|font\/|text\/css$|\w+\/javascript$|application\/font-)/;
/** They navigate, open connections or hold other documents, and not all of that answers to a policy. */
const REMOVED =
  "base, meta[http-equiv], iframe, frame, object, embed, noscript, link:not([rel~=stylesheet i])";
const CSS_ADDRESS = /@import\s*(["'])(.*?)\1|url\(\s*(?:(["'])(.*?)\3|([^"')\s]*))\s*\)/gi;
const IMPORT_DEPTH = 4;

export interface InlinedPage {
  html: string;
  hasScripts: boolean;
  /** Its style sheets and scripts, which the broker now watches. */
  sources: string[];
  /** Addresses that are on another host, or could not be read. */
  missing: string[];
}

export async function inlinePage(
  target: Workspace["target"],
  path: string,
  html: string,
): Promise<InlinedPage> {
  const sources = new Set<string>();
  const missing = new Set<string>();
  const sprites = new Set<string>();
  const assets = new Map<string, Promise<string>>();
  // One read at a time stays clear of the limit on requests in flight.
  let queue: Promise<unknown> = Promise.resolve();

  async function read(file: string, depth: number): Promise<string> {
    const turn = queue.then(() => broker.call("live_asset_read", { ...target, path: file }));
    queue = turn.catch(() => {});
    const { media_type, base64, path: real } = await turn;
    if (!PAGE_PARTS.test(media_type) || depth > IMPORT_DEPTH) throw new Error("no part of a page");
    if (!/css|javascript/.test(media_type)) return `data:${media_type};base64,${base64}`;
    const { content = "" } = await broker.call("live_snapshot", { ...target, path: file });
    sources.add(real);
    const text = media_type === "text/css" ? await inlineCss(content, file, depth + 1) : content;
    return `data:${media_type};charset=utf-8,${encodeURIComponent(text)}`;
  }

  async function dataUrl(address: string, from: string, depth = 0): Promise<string> {
    if (/^\s*(data:|#|$)/i.test(address)) return address;
    const file = resolvePath(from, address);
    // The depth is in the key so that sheets which import each other do not wait for themselves.
    const key = `${depth} ${file}`;
    if (file && !assets.has(key)) assets.set(key, read(file, depth));
    const inlined = await assets.get(key)?.catch(() => undefined);
    if (!inlined) missing.add(address);
    return inlined ?? "data:,";
  }

  async function inlineCss(css: string, from: string, depth = 0): Promise<string> {
    const replacements = await Promise.all(
      [...css.matchAll(CSS_ADDRESS)].map(async ([whole, , imported, , quoted, bare]) => {
        const address = imported ?? quoted ?? bare ?? "";
        const inlined = await dataUrl(address, from, depth);
        return inlined === address ? whole : `${imported === undefined ? "" : "@import "}url("${inlined}")`;
      }),
    );
    return css.replace(CSS_ADDRESS, () => replacements.shift() ?? "");
  }

  async function inlineSet(set: string): Promise<string> {
    if (set.includes("data:")) return set;
    const candidates = set.split(",").map(async (candidate) => {
      const [address = "", ...size] = candidate.trim().split(/\s+/);
      return [await dataUrl(address, path), ...size].join(" ");
    });
    return (await Promise.all(candidates)).join(", ");
  }

  /** `<use>` takes no data address, so the file that it names becomes part of the page. */
  async function inlineSprite(use: Element, attribute: Attr): Promise<void> {
    const [address = "", id] = attribute.value.split("#");
    if (!address || !id) return;
    const prefix = `${resolvePath(path, address)}:`.replace(/\W/g, "-");
    attribute.value = `#${prefix}${id}`;
    if (sprites.has(prefix)) return;
    sprites.add(prefix);
    const [, base64] = (await dataUrl(address, path)).split("image/svg+xml;base64,");
    const text = new TextDecoder().decode(Uint8Array.from(atob(base64 ?? ""), (byte) => byte.charCodeAt(0)));
    const renamed = text.replace(/(\sid=["']|href=["']#|url\(#)/g, `$1${prefix}`);
    const sprite = new DOMParser().parseFromString(renamed, "text/html").querySelector("svg");
    if (!sprite) return;
    for (const unwanted of sprite.querySelectorAll(`script, foreignObject, ${REMOVED}`)) unwanted.remove();
    const definitions = use.ownerDocument.createElementNS(sprite.namespaceURI, "defs");
    use.after(definitions);
    definitions.append(...sprite.childNodes);
  }

  async function inlineElement(element: Element): Promise<void> {
    if (element.matches(REMOVED)) return element.remove();
    if (element.localName === "style") element.textContent = await inlineCss(element.textContent, path);
    if (element.localName === "link") element.setAttribute("rel", "stylesheet");
    for (const attribute of [...element.attributes]) {
      const { localName: name, value } = attribute;
      const loads =
        name === "src" || name === "poster" || (name === "href" && element.matches("link, image"));
      if (loads) attribute.value = await dataUrl(value, path);
      if (name === "href" && element.localName === "use") await inlineSprite(element, attribute);
      if (name === "srcset") attribute.value = await inlineSet(value);
      if (name === "style") attribute.value = await inlineCss(value, path);
      if (name === "integrity") element.removeAttribute(name);
    }
    if (element instanceof HTMLTemplateElement) await inlineAll(element.content);
  }

  const inlineAll = (root: ParentNode): Promise<unknown> =>
    Promise.all([...root.querySelectorAll("*")].map(inlineElement));

  // A parsed document is inert: it runs nothing and loads nothing.
  const page = new DOMParser().parseFromString(html, "text/html");
  await inlineAll(page);
  const doctype = page.doctype ? new XMLSerializer().serializeToString(page.doctype) : "";
  return {
    html: doctype + page.documentElement.outerHTML,
    hasScripts: page.scripts.length > 0 || /\son[a-z]+\s*=/i.test(html),
    sources: [...sources],
    missing: [...missing],
  };
}
