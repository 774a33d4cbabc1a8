import type { Field } from "apache-arrow";
import type { Row, Value } from "../client/values.js";
import { oneLine } from "./cells.js";
import { countRows, element, setText } from "./dom.js";
import { formatKey, identity } from "./format.js";
import { Plot, type Series } from "./plot.js";
import { cellOf, type Frame, type Source, sameFields, type Watch } from "./source.js";
import { isNumeric, unitsPerSecond, valueType } from "./types.js";

const CHART_ROWS = 1000;
const HISTORY_SECONDS = 120;
const REDRAW_MILLISECONDS = 100;
const QUIET_REDRAW_SECONDS = 0.5;

/** What lies along the x axis. */
type Along = "history" | "position" | Field;

export const canChart = (field: Field) => isNumeric(valueType(field));

/**
 * A live chart of one column: either one row's value as time passes, taken from the grid's frames,
 * or the rows at one end of the table, from a window of its own.
 */
export class Chart {
  readonly element: HTMLElement;
  readonly #ySelect = element("select", { ariaLabel: "Column to chart" });
  readonly #xSelect = element("select", { ariaLabel: "Along" });
  readonly #caption = element("span", { className: "caption" });
  readonly #reading = element("span", { className: "reading" });
  readonly #plot = new Plot((value) =>
    setText(this.#reading, value?.toLocaleString("en", { maximumSignificantDigits: 15 }) ?? ""),
  );
  readonly #timer = setInterval(() => this.#draw(), REDRAW_MILLISECONDS);
  #yChoices: Field[] = [];
  #xChoices: Along[] = [];
  #gridFrame: Frame | undefined;
  #watch: Watch | undefined;
  #series: Series | undefined;
  #row: Row | undefined;
  #history: { x: number[]; y: (number | null)[] } = { x: [], y: [] };

  constructor(
    private readonly source: Source,
    private wanted: string | undefined,
  ) {
    const controls = [this.#ySelect, "along", this.#xSelect, this.#caption, this.#reading];
    this.element = element(
      "section",
      { className: "chart", ariaLabel: "Chart" },
      element("header", {}, ...controls),
      this.#plot.element,
    );
    this.#ySelect.onchange = () => {
      this.wanted = this.#y?.name;
      this.#restart();
    };
    this.#xSelect.onchange = () => this.#restart();
  }

  /** The column that the grid must fetch for this chart, on screen or not. */
  get needs(): number[] {
    return this.#x === "history" ? this.#placesOf(this.#y) : [];
  }

  /** Takes each of the grid's frames, and undefined while they are out of date. */
  show(frame: Frame | undefined): void {
    if (frame && !(this.#gridFrame && sameFields(this.#gridFrame.fields, frame.fields))) {
      this.#gridFrame = frame;
      this.#offerChoices(frame);
    }
    this.#gridFrame = frame ?? (this.#gridFrame && { ...this.#gridFrame, rows: [] });
    this.#row ??= frame?.rows[0];
    this.#sample();
  }

  /** Follows a row from now on. */
  select(row: Row): void {
    const key = this.#gridFrame?.key ?? [];
    if (this.#row && identity(this.#row, key) === identity(row, key)) return;
    this.#row = row;
    this.#history = { x: [], y: [] };
    this.#sample();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#watch?.close();
    this.#plot.close();
    this.element.remove();
  }

  get #y(): Field | undefined {
    return this.#yChoices[this.#ySelect.selectedIndex];
  }

  get #x(): Along | undefined {
    return this.#xChoices[this.#xSelect.selectedIndex];
  }

  #placesOf(...wanted: (Along | undefined)[]): number[] {
    const names = wanted.map((along) => typeof along === "object" && along.name);
    return (
      this.#gridFrame?.fields.flatMap(({ name }, at) => (names.includes(name) ? at : [])) ?? []
    );
  }

  #offerChoices({ fields, key }: Frame): void {
    const label = (along: Along) =>
      typeof along === "string"
        ? { history: "time, for one row", position: "row number" }[along]
        : oneLine(along.name);
    const offer = (select: HTMLSelectElement, choices: Along[], chosen: Along | undefined) =>
      select.replaceChildren(
        ...choices.map((choice) =>
          element("option", { selected: choice === chosen }, label(choice)),
        ),
      );
    const before = this.#x && label(this.#x);
    const times = fields.filter((field) => unitsPerSecond(valueType(field)));
    const values = fields.filter((field) => canChart(field) && !key.includes(field.name));
    const y =
      fields.find((field) => field.name === this.wanted && canChart(field)) ??
      values.find((field) => "precision" in valueType(field)) ??
      values[0];
    this.#yChoices = fields.filter(canChart);
    this.#xChoices = [...times, "position", ...this.#yChoices];
    if (key.length > 0) this.#xChoices.unshift("history");
    offer(this.#ySelect, this.#yChoices, y);
    offer(
      this.#xSelect,
      this.#xChoices,
      this.#xChoices.find((choice) => label(choice) === before),
    );
    this.#row = undefined;
    this.#restart();
  }

  #restart(): void {
    const [x, y] = [this.#x, this.#y];
    this.#watch?.close();
    this.#watch = this.#series = undefined;
    this.#history = { x: [], y: [] };
    if (!y || !x || x === "history") return;
    const columns = this.#placesOf(x, y);
    // Rows without a key arrive at the end. In a sorted table with one, the best come first.
    const first = this.#gridFrame?.key.length ? 0 : "end";
    const onFrame = (frame: Frame) => {
      const { rows, tableRows } = frame;
      const part = rows.length < tableRows ? { 0: "first ", end: "last " }[first] : "";
      setText(this.#caption, part + countRows(rows.length));
      this.#series = seriesOf(frame, x, y);
    };
    const listener = { onFrame, onProblem: () => {} };
    this.#watch = this.source.watch({ first, count: CHART_ROWS, columns }, listener);
  }

  #sample(): void {
    const [frame, followed, field] = [this.#gridFrame, this.#row, this.#y];
    if (!frame || !followed || !field || this.#x !== "history") return;
    const key = identity(followed, frame.key);
    const row = frame.rows.find((candidate) => identity(candidate, frame.key) === key);
    const value = plotted(cellOf(row, field.name));
    const { x, y } = this.#history;
    const now = Date.now() / 1000;
    if (y.length === 0 ? value !== null : y.at(-1) !== value) {
      // Before a gap, the line runs on to where the row was last seen.
      const points = value === null ? [y.at(-1) ?? null, null] : [value];
      x.push(...points.map(() => now));
      y.push(...points);
      this.#series = undefined;
    }
    while ((x[1] ?? now) < now - HISTORY_SECONDS) {
      x.shift();
      y.shift();
    }
    const gone = row ? "" : " (not on screen)";
    setText(this.#caption, oneLine(formatKey(followed, frame.fields, frame.key)) + gone);
  }

  #draw(): void {
    if (document.hidden || !this.#y) return;
    this.#plot.element.ariaLabel = `${this.#y.name}, ${this.#caption.textContent}`;
    if (this.#x === "history") {
      const history = this.#history;
      const now = Date.now() / 1000;
      if (now < (this.#series?.x.at(-1) ?? 0) + QUIET_REDRAW_SECONDS) return;
      this.#series = {
        axis: "local time",
        stepped: true,
        x: [...history.x.map((at) => Math.max(at, now - HISTORY_SECONDS)), now],
        y: [...history.y, history.y.at(-1) ?? null],
      };
    }
    if (this.#series) this.#plot.draw(this.#series);
  }
}

function seriesOf({ rows, first }: Frame, along: "position" | Field, field: Field): Series {
  const perSecond = along === "position" ? undefined : unitsPerSecond(valueType(along));
  const points = rows
    .flatMap((row, offset) => {
      const x = along === "position" ? first + offset : plotted(cellOf(row, along.name));
      return x === null ? [] : { x: x / (perSecond ?? 1), y: plotted(cellOf(row, field.name)) };
    })
    .sort((a, b) => a.x - b.x);
  return {
    axis: perSecond ? "UTC" : "number",
    stepped: false,
    x: points.map(({ x }) => x),
    y: points.map(({ y }) => y),
  };
}

/** Null leaves a gap. */
function plotted(value: Value | undefined): number | null {
  const number = Number(value ?? Number.NaN);
  return Number.isFinite(number) ? number : null;
}
