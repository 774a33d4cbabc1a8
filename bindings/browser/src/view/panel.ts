import uplotStyles from "uplot/dist/uPlot.min.css" with { type: "text" };
import { oneLine } from "./cells.js";
import { Chart, canChart } from "./chart.js";
import { button, countRows, element, setText } from "./dom.js";
import { Editor } from "./editor.js";
import { format } from "./format.js";
import { type Cell, Grid } from "./grid.js";
import panelStyles from "./panel.css" with { type: "text" };
import { canParse } from "./parse.js";
import type { Frame, Source, Watch, Window } from "./source.js";
import themeStyles from "./theme.css" with { type: "text" };
import { valueType } from "./types.js";

/** Enough to fill most screens, for the time before anything has been measured. */
const FIRST_WINDOW: Window = { first: 0, count: 48, columns: [...Array(12).keys()] };

export interface PanelOptions {
  name: string;
  /** The column to chart, or whether to start with a chart of any. */
  chart: string | boolean;
}

/** One table: its grid, its chart and their controls, in a shadow root of its own. */
export class Panel {
  readonly element = element("div");
  readonly #grid = new Grid({
    onWindow: (window) => this.#move(window),
    onSelect: () => this.#select(),
    onEdit: (typed) => this.#edit(typed),
  });
  readonly #status = element("span", { className: "status", role: "status" }, "Connecting");
  readonly #size = element("span", { className: "size" });
  readonly #problem = element("p", { className: "banner", role: "alert" });
  readonly #empty = element("p", { className: "empty", hidden: true }, "No rows yet");
  readonly #editButton = button("Edit", () => this.#edit());
  readonly #followButton = button("Follow", () => this.#toggleFollowing());
  readonly #chartButton = button("Chart", () => this.#showChart(!this.#chart));
  readonly #body: HTMLElement;
  readonly #watch: Watch;
  #window = "";
  #frame: Frame | undefined;
  #live = false;
  #awaitsSelected = false;
  #chart: Chart | undefined;
  #editor: Editor | undefined;

  constructor(
    private readonly source: Source,
    private readonly options: PanelOptions,
  ) {
    this.#grid.element.ariaLabel = options.name;
    this.#grid.element.addEventListener("keydown", (event) => this.#copy(event));
    this.#followButton.title = "Keep to the last rows";
    this.#body = element(
      "div",
      { className: "panel" },
      this.#toolbar(),
      this.#problem,
      element("div", { className: "grid" }, this.#grid.element, this.#empty),
    );
    const styles = element("style", {}, uplotStyles, themeStyles, panelStyles);
    this.element.attachShadow({ mode: "open" }).append(styles, this.#body);
    this.#watch = source.watch(FIRST_WINDOW, {
      onFrame: (frame) => this.#show(frame),
      onProblem: (message) => this.#showProblem(message),
    });
    this.#updateButtons();
  }

  close(): void {
    this.#watch.close();
    this.#grid.close();
    this.#chart?.close();
    this.element.remove();
  }

  #toolbar(): HTMLElement {
    const row = element("input", {
      inputMode: "numeric",
      pattern: "[\\d,_ ]+",
      required: true,
      placeholder: "Go to row",
      ariaLabel: "Go to row",
    });
    const onsubmit = (event: Event) => {
      event.preventDefault();
      this.#grid.goTo(Number(row.value.replace(/\D/g, "")));
      row.value = "";
    };
    const name = element("h1", {}, oneLine(this.options.name));
    const controls = [this.#editButton, this.#followButton, this.#chartButton];
    return element(
      "header",
      { className: "toolbar" },
      element("div", { className: "title" }, name, this.#status, this.#size),
      element("div", { className: "actions" }, element("form", { onsubmit }, row), ...controls),
    );
  }

  #show(frame: Frame): void {
    const isFirst = !this.#frame;
    this.#frame = frame;
    this.#editor?.notice(frame);
    this.#grid.show(frame);
    if (isFirst && this.options.chart && frame.fields.some(canChart)) this.#showChart(true);
    this.#chart?.show(frame);
    if (this.#awaitsSelected) this.#select();
    this.#empty.hidden = frame.tableRows > 0;
    const version = frame.version.toLocaleString("en");
    setText(this.#size, `${countRows(frame.tableRows)} · version ${version}`);
    this.#setProblem("");
  }

  #showProblem(message: string): void {
    this.#chart?.show(undefined);
    this.#setProblem(message);
  }

  #setProblem(message: string): void {
    this.#live = message === "";
    this.#body.dataset.state = this.#live ? "live" : "stale";
    setText(this.#status, this.#live ? "Live" : "Not live");
    setText(this.#problem, message);
    this.#updateButtons();
  }

  #move(wanted: Window): void {
    const columns = [...new Set([...wanted.columns, ...(this.#chart?.needs ?? [])])];
    const window = { ...wanted, columns };
    this.#updateButtons();
    if (JSON.stringify(window) === this.#window) return;
    this.#window = JSON.stringify(window);
    this.#watch.move(window);
  }

  #updateButtons(): void {
    this.#editButton.hidden = !this.source.canEdit() || !this.#frame?.key.length;
    this.#editButton.disabled = !this.#editable();
    this.#followButton.ariaPressed = String(this.#grid.scroll.following);
    this.#chartButton.ariaPressed = String(Boolean(this.#chart));
    this.#chartButton.hidden = !this.#chart && !this.#frame?.fields.some(canChart);
  }

  #select(): void {
    const cell = this.#grid.selected;
    this.#awaitsSelected = !cell;
    if (cell) this.#chart?.select(cell.row);
    this.#updateButtons();
  }

  #toggleFollowing(): void {
    this.#grid.scroll.following = !this.#grid.scroll.following;
    this.#grid.draw();
    this.#updateButtons();
  }

  #showChart(shown: boolean): void {
    this.#chart?.close();
    const { chart } = this.options;
    this.#chart = shown
      ? new Chart(this.source, typeof chart === "string" ? chart : undefined)
      : undefined;
    if (this.#chart) this.#body.append(this.#chart.element);
    this.#chart?.show(this.#frame);
    this.#select();
  }

  /** The selected cell, if it can be edited. */
  #editable(): Cell | undefined {
    const cell = this.#grid.selected;
    const { fields = [], key = [] } = this.#frame ?? {};
    if (!cell || !this.#live || !this.source.canEdit()) return undefined;
    if (key.length === 0 || key.includes(cell.field.name)) return undefined;
    const written = [cell.field, ...fields.filter(({ name }) => key.includes(name))];
    return written.map(valueType).every(canParse) ? cell : undefined;
  }

  #edit(typed?: string): void {
    const cell = this.#editable();
    if (!cell || !this.#frame) return;
    this.#editor?.close();
    this.#editor = new Editor(this.source, this.#frame, cell, () => this.#grid.element.focus());
    this.#editor.open(this.#body, this.#grid.selectedBox, typed);
  }

  /** Copies the whole value, of which the cell may show only the start. */
  #copy({ key, ctrlKey, metaKey }: KeyboardEvent): void {
    const cell = this.#grid.selected;
    if (key !== "c" || !(ctrlKey || metaKey) || !cell) return;
    const text = format(cell.row[cell.field.name] ?? null, valueType(cell.field));
    void navigator.clipboard?.writeText(text);
  }
}
