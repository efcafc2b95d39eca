// Any of the report's tables, to sort and search.
import { activate, button, card, element } from "./dom.js";
import { histogramOf } from "./histogram.js";
import { wayTo } from "./places.js";
import { bytesText, counted, durationText, numberText, timeText } from "./units.js";
/** @import { Field, Row, Run, Table } from "./data.js" */
/** @import { Timeline } from "./timeline.js" */

const ROWS_AT_ONCE = 300;
const ROW_BINS = 20;
const WORD_TYPES = ["text", "symbol"];
// These numbers name something, so their digits are not grouped.
const IDENTIFIERS = ["pid", "thread", "rank", "code", "index", "step", "stream"];

/** @type {Record<string, (value: any) => string>} */
const FORMATS = {
  integer: numberText,
  real: numberText,
  duration: durationText,
  time: (ns) => timeText(ns, 1000, 1e9),
  bytes: bytesText,
  rate: (rate) => `${bytesText(rate)}/s`,
  flop_rate: (rate) => `${numberText(Number((rate / 1e12).toPrecision(3)))} TFLOP/s`,
  frequency: (hz) => `${numberText(Math.round(hz / 1e6))} MHz`,
  percent: (percent) => percent.toFixed(1),
  triple: (sizes) => sizes.join(" × "),
};

/** The name leads. A field that says nothing is left out. @param {Table} table */
function shownFields({ fields, rows }) {
  const shown = fields.filter(
    ({ key, show }) => show !== "never" && rows.some((row) => (show === "nonzero" ? row[key] : row[key] !== null)),
  );
  return ["name", "first", ""].flatMap((show) =>
    shown.filter((field) => (show ? field.show === show : !["name", "first"].includes(field.show))),
  );
}

/** @param {Field} field */
function columnClass({ type, show }) {
  if (!WORD_TYPES.includes(type)) return "";
  return show === "name" ? "words name" : "words";
}

/** @param {Run} run @param {Field} field @param {any} value */
function cellOf(run, field, value) {
  const cell = element("td", columnClass(field));
  if (value === null) return cell;
  if (WORD_TYPES.includes(field.type)) {
    cell.title = value;
    cell.textContent = field.key === "cause" ? run.summary.causes[value] : (run.names.get(value)?.short ?? value);
  } else {
    cell.textContent = IDENTIFIERS.includes(field.key) ? value : FORMATS[field.type](value);
    if (field.type === "duration") cell.title = `${numberText(value)} ns`;
  }
  if (field.type === "percent" && field.show === "first") {
    cell.classList.add("share");
    cell.style.setProperty("--share", `${value}%`);
  }
  return cell;
}

/** Null comes last either way. @param {any} a @param {any} b @param {number} direction */
function compareCells(a, b, direction) {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return direction * (typeof a === "number" ? a - b : `${a}`.localeCompare(`${b}`));
}

export class TableView {
  /** @param {Table} table @param {Timeline} timeline */
  constructor(table, timeline) {
    this.table = table;
    this.timeline = timeline;
    this.fields = shownFields(table);
    this.rows = [...table.rows];
    this.limit = ROWS_AT_ONCE;
    this.filter = Object.assign(element("input"), { type: "search", placeholder: "Filter", hidden: table.count < 2 });
    this.filter.setAttribute("aria-label", `Filter ${table.title}`);
    this.filter.addEventListener("input", () => this.fill());
    this.head = element("tr", "", ...this.fields.map((field) => this.headingOf(field)));
    if (table.name === "kernels") this.head.append(element("th", "words", "Histogram"));
    this.body = element("tbody");
    this.more = button("", () => this.showMore(), "more");
    this.card = card(table.title, `${counted(table.count, "row")} · ${table.about}`, this.filter);
    this.card.id = `table-${table.name}`;
    this.card.classList.add("late");
    const grid = element("table", "", element("thead", "", this.head), this.body);
    this.card.append(element("div", "capped", grid, this.more));
    if (table.note) this.card.append(element("p", "faint", table.note));
    if (table.count > table.rows.length) {
      const command = element("code", "", `gpuline report TRACE --table ${table.name} --limit 0`);
      const held = `The page holds the first ${numberText(table.rows.length)}. For all: `;
      this.card.append(element("p", "faint", held, command));
    }
    this.fill();
  }

  /** @param {Field} field */
  headingOf(field) {
    const heading = element("th", columnClass(field), field.heading);
    activate(heading, () => {
      const sorted = heading.getAttribute("aria-sort");
      const ascending = sorted ? sorted === "descending" : WORD_TYPES.includes(field.type);
      for (const other of this.head.children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const { names } = this.timeline.slices.run;
      const shown = (/** @type {Row} */ row) => names.get(row[field.key])?.short ?? row[field.key];
      this.rows.sort((a, b) => compareCells(shown(a), shown(b), ascending ? 1 : -1));
      this.fill();
    });
    return heading;
  }

  /** @param {Row} row */
  lineOf(row) {
    const { run } = this.timeline.slices;
    const line = element("tr", "", ...this.fields.map((field) => cellOf(run, field, row[field.key])));
    const name = this.table.name === "kernels" && run.names.get(row.name);
    if (name) line.append(element("td", "", name.buckets.length ? histogramOf(name, ROW_BINS).chart : ""));
    const go = wayTo(this.timeline, row);
    if (go) activate(line, go);
    line.classList.toggle("goes", Boolean(go));
    return line;
  }

  showMore() {
    this.limit *= 4;
    this.fill();
  }

  fill() {
    const { limit } = this;
    const wanted = this.filter.value.toLowerCase();
    const words = this.fields.filter(({ key, type }) => WORD_TYPES.includes(type) || IDENTIFIERS.includes(key));
    const kept = this.rows.filter(
      (row) => !wanted || words.some(({ key }) => `${row[key] ?? ""}`.toLowerCase().includes(wanted)),
    );
    this.body.replaceChildren(...kept.slice(0, limit).map((row) => this.lineOf(row)));
    this.more.hidden = kept.length <= limit;
    this.more.textContent = this.more.hidden ? "" : `Show more of the other ${numberText(kept.length - limit)}`;
  }
}
