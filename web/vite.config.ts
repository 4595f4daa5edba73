import { readFileSync } from "node:fs";
import { build, defineConfig, type Plugin } from "vite";

async function oneScript(entry: string): Promise<string> {
  const built = await build({
    configFile: false,
    logLevel: "warn",
    build: { write: false, lib: { entry, formats: ["iife"], name: "ccmsg" } },
  });
  const [bundle] = [built].flat();
  if (!bundle || !("output" in bundle)) throw new Error(`${entry} was not built`);
  return bundle.output[0].code;
}

/** The scripts that run inside a workspace's page and inside a running app. */
function framedScripts(): Plugin {
  return {
    name: "framed-scripts",
    async generateBundle() {
      // The sandboxed frame has no origin and may load nothing, so its script stands inside its HTML.
      const script = `<script>${await oneScript("src/frame/main.ts")}</script>`;
      const source = `<!doctype html><meta charset="utf-8"><title>Page</title>${script}\n`;
      this.emitFile({ type: "asset", fileName: "frame.html", source });
      this.emitFile({ type: "asset", fileName: "picker.js", source: await oneScript("src/picker/main.ts") });
    },
  };
}

/** It stands beside the page, since a worker's scope is its own folder. */
function serviceWorker(): Plugin {
  return {
    name: "service-worker",
    enforce: "post",
    async generateBundle(_, bundle) {
      // The live editor is half of the build, and no card needs it.
      const assets = Object.keys(bundle).filter((name) => /^assets\/(?!LivePage)/.test(name));
      const source = `const ASSETS = ${JSON.stringify(assets.sort())};\n${await oneScript("src/worker/main.ts")}`;
      this.emitFile({ type: "asset", fileName: "worker.js", source });
    },
  };
}

/** Vite gathers the notices of scripts only. */
function fontLicence(): Plugin {
  return {
    name: "font-licence",
    generateBundle() {
      const source = readFileSync("node_modules/@fontsource-variable/inter/LICENSE");
      this.emitFile({ type: "asset", fileName: "licenses-font.txt", source });
    },
  };
}

export default defineConfig({
  base: "./",
  resolve: { tsconfigPaths: true },
  plugins: [framedScripts(), serviceWorker(), fontLicence()],
  build: {
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    // The first versions with `light-dark()`.
    target: ["chrome123", "firefox128", "safari17.5"],
  },
});
