// A real Vite dev server with a React app, in a bed's workspace.

import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { resolve } from "node:path";
import type { FrameLocator, Locator, Page } from "playwright-core";
import { type Bed, BINARY, firstLine } from "./bed";
import { button } from "./browser";

export const APP_SOURCE = `import { useState } from "react";
import "./app.css";

function Offer({ name }) {
  return <li>{name} <button>Buy</button></li>;
}

export function App() {
  const [count, setCount] = useState(0);
  const [names, setNames] = useState(["Tea", "Cups"]);
  return (
    <main>
      <h1 key={count} className="title">Shop</h1>
      <button onClick={() => setCount(count + 1)}>Count {count}</button>
      <button onClick={() => setNames(names.slice(1))}>Drop</button>
      <ul>{names.map((name, index) => <Offer key={index} name={name} />)}</ul>
    </main>
  );
}
`;

const FILES = {
  "index.html": '<!doctype html><div id="root"></div><script type="module" src="/src/main.jsx"></script>',
  "src/main.jsx": `import { createRoot } from "react-dom/client";
import { App } from "./App";
createRoot(document.getElementById("root")).render(<App />);`,
  "src/App.jsx": APP_SOURCE,
  "src/app.css": ".title { color: rgb(0, 0, 200); }\n",
  "serve.mjs": `import react from "@vitejs/plugin-react";
import { createServer } from "vite";
const optimizeDeps = { include: ["react", "react-dom/client"] };
const options = { root: import.meta.dirname, plugins: [react()], optimizeDeps, logLevel: "silent" };
const server = await createServer({ ...options, server: { host: "127.0.0.1", port: 0 } });
await server.listen();
console.log(server.resolvedUrls.local[0]);`,
};

/** Starts it in the workspace `site`, and returns its address. */
export async function startVite(bed: Bed): Promise<string> {
  for (const [name, text] of Object.entries(FILES)) bed.write(`site/${name}`, text);
  mkdirSync(bed.path("site/node_modules"));
  for (const name of ["vite", "@vitejs", "react", "react-dom"]) {
    symlinkSync(resolve("node_modules", name), bed.path(`site/node_modules/${name}`));
  }
  return firstLine(bed.spawn(process.execPath, [bed.path("site/serve.mjs")]));
}

/** Gives `site` a dev server, and returns the address of its proxy. */
export async function addApp(bed: Bed, url: string): Promise<string> {
  const args = [
    "workspace",
    "add",
    bed.path("site"),
    "--app",
    url,
    "--json",
    "--state-dir",
    bed.path("state"),
  ];
  const command = bed.spawn(BINARY, args);
  let printed = "";
  command.stdout?.on("data", (text) => (printed += text));
  await once(command, "close");
  return JSON.parse(printed).workspace.proxy;
}

export async function tweak(page: Page, frame: FrameLocator, element: Locator, note: string): Promise<void> {
  await button(page, "Tweak").click();
  do await element.hover();
  while ((await frame.locator("ccmsg-outline").count()) === 0);
  await element.click();
  await page.getByLabel("What should change?").fill(note);
  await page.keyboard.press("Enter");
}
