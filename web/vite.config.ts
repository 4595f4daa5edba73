import { readFileSync } from "node:fs";
import { build, defineConfig, type Plugin } from "vite";

/** The sandboxed frame has no origin and may load nothing, so its script stands inside its HTML. */
function framePage(): Plugin {
  return {
    name: "frame-page",
    async generateBundle() {
      const built = await build({
        configFile: false,
        logLevel: "warn",
        build: { write: false, lib: { entry: "src/frame/main.ts", formats: ["iife"], name: "frame" } },
      });
      const [bundle] = [built].flat();
      if (!bundle || !("output" in bundle)) return this.error("the frame's script was not built");
      const script = `<script>${bundle.output[0].code}</script>`;
      const source = `<!doctype html><meta charset="utf-8"><title>Page</title>${script}\n`;
      this.emitFile({ type: "asset", fileName: "frame.html", source });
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
  plugins: [framePage(), fontLicence()],
  build: {
    license: { fileName: "licenses.txt" },
    modulePreload: { polyfill: false },
    // The first versions with `light-dark()`.
    target: ["chrome123", "firefox128", "safari17.5"],
  },
});
