// Draws the installed app's icons from public/icon.svg. Run it when that changes: npx tsx tools/icons.ts

import { readFileSync } from "node:fs";
import { launch } from "../tests/support/chromium";

/** A system cuts its own shape out of such an icon, so the mark keeps away from the edges. */
const FULL_BLEED = "rect { rx: 0 } path, circle { scale: 0.85; transform-origin: center }";
/** Android's status bar uses only the outline. */
const SILHOUETTE = "rect { display: none } circle { fill: white } svg { scale: 1.4 }";

const ICONS: [path: string, size: number, style: string][] = [
  ["public/icon-192.png", 192, ""],
  ["public/icon-512.png", 512, ""],
  ["public/icon-maskable-512.png", 512, FULL_BLEED],
  ["public/apple-touch-icon.png", 180, FULL_BLEED],
  ["src/worker/badge.png", 96, SILHOUETTE],
];

const drawing = readFileSync("public/icon.svg", "utf8");
const browser = await launch();
for (const [path, size, style] of ICONS) {
  const page = await browser.newPage({ viewport: { width: size, height: size } });
  await page.setContent(`<style>body { margin: 0; overflow: hidden } ${style}</style>${drawing}`);
  await page.screenshot({ path, omitBackground: true });
}
await browser.close();
