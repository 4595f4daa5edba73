// Which component drew an element, as development builds of React, Vue and Svelte note it on the element.

interface Origin {
  component?: string;
  source?: string;
}

interface Named {
  displayName?: string;
  name?: string;
}

interface ReactFiber {
  /** A component's fiber or, for a server component, only its name. */
  _debugOwner?: Named & { type?: Named & { render?: Named } };
  /** Until React 18. */
  _debugSource?: { fileName: string; lineNumber: number };
  _debugStack?: Error;
}

interface Annotations {
  __vueParentComponent?: { type: { name?: string; __name?: string; __file?: string } };
  __svelte_meta?: { loc?: { file: string; line: number } };
}

export function originOf(element: Element): Origin {
  const fiberKey = Object.keys(element).find((key) => key.startsWith("__reactFiber$"));
  if (fiberKey) return fromReact(Reflect.get(element, fiberKey));
  const { __vueParentComponent: vue, __svelte_meta: svelte } = element as Annotations;
  if (vue) return { component: vue.type.name ?? vue.type.__name, source: vue.type.__file };
  return svelte?.loc ? { source: `${svelte.loc.file}:${svelte.loc.line}` } : {};
}

function fromReact({ _debugOwner: owner, _debugSource: place, _debugStack: error }: ReactFiber): Origin {
  const component = owner?.type?.displayName || owner?.type?.name || owner?.type?.render?.name || owner?.name;
  return { component, source: place ? `${place.fileName}:${place.lineNumber}` : fileIn(error?.stack ?? "") };
}

/** The app's own file in a stack. Its line is that of the compiled code, and so is left out. */
function fileIn(stack: string): string | undefined {
  const paths = [
    ...stack.matchAll(/(?:https?:\/\/[^/]+|webpack-internal:\/\/\/(?:\([^)]*\)\/)?\.)(\/[^\s?:]+)/g),
  ];
  const path = paths.map(([, found = ""]) => found).find((found) => !/\/(node_modules|_next)\//.test(found));
  return path && decodeURIComponent(path.replace(/^\/@fs/, ""));
}
