// The panel that describes the selected slice.
import { shapeTitle } from "./data.js";
import { button, byId, element } from "./dom.js";
import { histogramOf } from "./histogram.js";
import { NO_SLICE } from "./slices.js";
import { bytesText, counted, durationText, numberText, timeText } from "./units.js";
/** @import { Timeline } from "./timeline.js" */

const LINKS_MOST = 20;
const PANEL_BINS = 40;
/** @type {Record<string, string>} */
const FLAG_NOTES = {
  failed: "It failed.",
  unfinished: "It never ended, and is in no total.",
  bad_time: "Its times are impossible, so it is drawn as an instant and is in no total.",
  untimed: "It ran, but gpuline could not time it, so it is drawn as an instant and is in no total.",
  cut: "It crosses the edge of the capture, and only the part inside is here.",
  waits: "It waits for the device.",
  frees: "It frees memory.",
};

/** @param {[string, string | number | bigint]} detail @returns {[string, string]} */
function describeDetail([key, value]) {
  const words = key.replaceAll("_", " ");
  if (typeof value !== "bigint") return [words, `${value}`];
  const number = Number(value);
  if (key.endsWith("_ns")) return [words.slice(0, -3), timeText(number)];
  if (key.endsWith("bytes") && number >= 1000) return [words, `${bytesText(number)} (${numberText(number)})`];
  return [words, key === "address" ? `0x${BigInt.asUintN(64, value).toString(16)}` : `${value}`];
}

/** Untimed work has the flag bad_time too, though no timer is at fault. @param {string[]} flags */
function flagNotes(flags) {
  const noted = flags.filter((flag) => flag in FLAG_NOTES && !(flag === "bad_time" && flags.includes("untimed")));
  return noted.map((flag) => element("p", "", FLAG_NOTES[flag]));
}

/** @param {[string, string][]} pairs */
function definitions(pairs) {
  return element("dl", "", ...pairs.flatMap(([key, value]) => [element("dt", "", key), element("dd", "", value)]));
}

/** @param {Timeline} timeline */
function links(timeline) {
  const { slices, selected, linked } = timeline;
  const lines = linked.slice(0, LINKS_MOST).map((other) => {
    const shape = slices.shapeOf(other);
    const delay = durationText(Math.abs(slices.start[other] - slices.start[selected]));
    const when = slices.start[other] < slices.start[selected] ? "earlier" : "later";
    const link = button(shapeTitle(shape), () => timeline.reveal(other), "link");
    return element("p", "", shape.kind === "call" ? "Launched by " : "Launches ", link, `, ${delay} ${when}`);
  });
  const unlisted = linked.length - lines.length;
  if (unlisted) lines.push(element("p", "faint", `and ${numberText(unlisted)} more`));
  return lines;
}

/** @param {Timeline} timeline */
function distribution({ slices, selected }) {
  const { name, kind, fill } = slices.shapeOf(selected);
  if (kind !== "kernel" || !name.buckets.length) return [];
  const { chart, from, to, count } = histogramOf(name, PANEL_BINS, fill ? NaN : slices.duration(selected));
  if (count < 2) return [];
  const ends = [durationText(from), counted(count, "launch", "launches"), durationText(to)];
  return [element("div", "", chart, element("div", "ends faint", ...ends.map((text) => element("span", "", text))))];
}

/** @param {Timeline} timeline */
export function showDetails(timeline) {
  const { slices, selected, layout } = timeline;
  const panel = byId("details");
  panel.hidden = selected === NO_SLICE;
  if (panel.hidden) return;
  const shape = slices.shapeOf(selected);
  const lane = layout.laneOf(slices.rowOf(selected));
  const kind = shape.fill ? "merged events, named for the longest" : shape.kind.replaceAll("_", " ");
  const close = button("Close", () => timeline.select(NO_SLICE), "link");
  const heading = element("div", "heading", element("span", "faint", kind), close);
  panel.replaceChildren(
    element("div", "", heading, element("h3", "", shapeTitle(shape))),
    ...flagNotes(shape.flags),
    definitions([
      ["start", timeText(slices.start[selected])],
      ["duration", timeText(slices.duration(selected))],
      ["on", `${lane.title}, ${lane.owner}`],
    ]),
    ...links(timeline),
    ...distribution(timeline),
    definitions(slices.details(selected).map(describeDetail)),
    ...(shape.name.whole === shape.name.short ? [] : [element("code", "", shape.name.whole)]),
  );
}
