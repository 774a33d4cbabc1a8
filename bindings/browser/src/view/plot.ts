import uPlot from "uplot";
import { element } from "./dom.js";

export interface Series {
  /** `x` is in seconds since 1970 on the local clock or in UTC, or is a plain number. */
  axis: "local time" | "UTC" | "number";
  stepped: boolean;
  x: number[];
  y: (number | null)[];
}

const FONT = "11px Inter, system-ui, sans-serif";
const DIGIT_PIXELS = 6.5;
const LEAST_SECONDS = 15;

/** The form of a label, by the least number of seconds between two. */
const TIME_LABELS = [
  [86_400, "{YYYY}-{MM}-{DD}"],
  [3600, "{MM}-{DD} {HH}:{mm}"],
  [1, "{HH}:{mm}:{ss}"],
  [0.001, "{HH}:{mm}:{ss}.{fff}"],
];

/** One line, drawn by uPlot in the colours of the page. */
export class Plot {
  readonly element = element("div", { className: "plot", role: "img" });
  #plot: uPlot | undefined;
  #form = "";
  #drawn: Series | undefined;
  readonly #resizes = new ResizeObserver(() => this.#plot?.setSize(this.#size()));

  /** `onCursor` gets the value under the pointer, or else the last one. */
  constructor(private readonly onCursor: (value: number | undefined) => void) {
    this.#resizes.observe(this.element);
  }

  draw(series: Series): void {
    // A canvas does not follow a change of theme by itself.
    const { color, caretColor, outlineColor, columnRuleColor } = getComputedStyle(this.element);
    const colors = { text: color, line: caretColor, fill: outlineColor, grid: columnRuleColor };
    const form = JSON.stringify([series.axis, series.stepped, colors]);
    if (form === this.#form && series === this.#drawn) return;
    this.#drawn = series;
    if (form !== this.#form) {
      this.#form = form;
      this.#plot?.destroy();
      this.#plot = new uPlot(this.#options(series, colors), [[], []], this.element);
    }
    this.#plot?.setData([series.x, series.y]);
  }

  close(): void {
    this.#resizes.disconnect();
    this.#plot?.destroy();
  }

  #size() {
    return { width: this.element.clientWidth, height: this.element.clientHeight };
  }

  #options(
    { axis, stepped }: Series,
    colors: Record<"text" | "line" | "fill" | "grid", string>,
  ): uPlot.Options {
    const common = {
      stroke: colors.text,
      font: FONT,
      ticks: { show: false },
      grid: { stroke: colors.grid, width: 1 },
    };
    const report = ({ data, cursor }: uPlot) =>
      this.onCursor(data[1]?.[cursor.idx ?? data[0].length - 1] ?? undefined);
    return {
      ...this.#size(),
      padding: [10, 32, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false, y: false } },
      scales: {
        x: {
          time: axis !== "number",
          ...(axis === "local time" && {
            range: (_, from, to) => [Math.min(from, to - LEAST_SECONDS), to],
          }),
        },
      },
      ...(axis === "UTC" && { tzDate: (at) => uPlot.tzDate(new Date(at * 1000), "Etc/UTC") }),
      axes: [
        { ...common, size: 28, space: 100, ...(axis !== "number" && { values: TIME_LABELS }) },
        {
          ...common,
          values: (_, ticks) =>
            ticks.map((tick) => tick.toLocaleString("en", { maximumSignificantDigits: 12 })),
          size: (_, labels) =>
            20 + DIGIT_PIXELS * Math.max(4, ...(labels ?? []).map((label) => label.length)),
        },
      ],
      series: [
        {},
        {
          stroke: colors.line,
          fill: colors.fill,
          width: 1.5,
          points: { show: ({ data }) => data[0].length === 1 },
          ...(stepped && { paths: uPlot.paths.stepped?.({ align: 1 }) }),
        },
      ],
      hooks: { setData: [report], setCursor: [report] },
    };
  }
}
