// Light and dark, and the colours that canvases draw with.
import { byId } from "./dom.js";
/** @import { Shape } from "./data.js" */

const INKS = /** @type {const} */ (["card", "band", "line", "text", "faint", "accent", "compute", "copy", "bad"]);
/** @typedef {Record<typeof INKS[number], string> & {dark: boolean}} Inks */

// Amber is kept for transfers, red for trouble and grey for waiting.
const HUES = [212, 322, 158, 250, 95, 196, 296, 130, 228, 178, 272];
const TROUBLE = ["failed", "unfinished", "bad_time"];

/** Calls `changed` now, and whenever the theme changes. @param {(inks: Inks) => void} changed */
export function followTheme(changed) {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const apply = (dark) => {
    root.classList.toggle("dark", dark);
    const style = getComputedStyle(root);
    const inks = Object.fromEntries(INKS.map((ink) => [ink, style.getPropertyValue(`--${ink}`)]));
    changed(/** @type {Inks} */ ({ ...inks, dark }));
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () => apply(!root.classList.contains("dark")));
  apply(system.matches);
}

/** As a pixel of ImageData, with no alpha. @param {number} hue @param {number} saturation @param {number} light */
function pixelOf(hue, saturation, light) {
  const reach = saturation * Math.min(light, 1 - light);
  const [red, green, blue] = [0, 8, 4].map((offset) => {
    const turn = (offset + hue / 30) % 12;
    return Math.round(255 * (light - reach * Math.max(-1, Math.min(turn - 3, 9 - turn, 1))));
  });
  return red | (green << 8) | (blue << 16);
}

/** Names that first appear together get hues that are far apart. Device work is stronger than the host's.
 * @param {Shape} shape @param {boolean} dark */
export function shapeColour({ kind, name, flags }, dark) {
  const strong = dark ? 0.4 : 0.68;
  if (kind === "loss" || flags.some((flag) => TROUBLE.includes(flag))) return pixelOf(0, 0.75, strong);
  if (kind === "copy" || kind === "fill") return pixelOf(38, 0.85, dark ? 0.34 : 0.62);
  if (flags.includes("waits") || ["stream_wait", "overdue", "overhead", "window", "system", "frame"].includes(kind))
    return pixelOf(218, 0.12, dark ? 0.34 : 0.78);
  const hue = HUES[name.place % HUES.length];
  if (["kernel", "render_pass", "graph", "left_out"].includes(kind)) return pixelOf(hue, dark ? 0.48 : 0.6, strong);
  return pixelOf(hue, dark ? 0.28 : 0.42, dark ? 0.34 : 0.78);
}
