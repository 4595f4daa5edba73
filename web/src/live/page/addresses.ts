// From an address in a page to a file of the workspace.

import type { Picked } from "../../frame/messages";

/** The workspace path that an address in the file at `from` refers to, if it refers to one. */
export function resolvePath(from: string, address: string): string | undefined {
  if (/^\s*([a-z][\w+.-]*:|[/\\]{2})/i.test(address)) return undefined;
  const [relative = ""] = address.trim().split(/[?#]/);
  const names = relative.startsWith("/") ? [] : from.split("/").slice(0, -1);
  try {
    for (const name of decodeURIComponent(relative).split("/")) {
      if (name === ".." && names.pop() === undefined) return undefined;
      if (name !== ".." && name !== "." && name !== "") names.push(name);
    }
  } catch {
    return undefined;
  }
  return relative ? names.join("/") : from;
}

/** The page or document that a clicked link leads to. An address with no extension is a folder's. */
export function linkedPage(from: string, { snippet }: Picked): string | undefined {
  const link = new DOMParser().parseFromString(snippet, "text/html").querySelector("a");
  const path = resolvePath(from, link?.getAttribute("href") ?? "");
  if (path === undefined || /\.(html?|md)$/i.test(path)) return path;
  return /\.\w+$/.test(path) ? undefined : `${path && `${path}/`}index.html`;
}
