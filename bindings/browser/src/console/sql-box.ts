import { type SqlResult, TicktableError } from "../client/index.js";
import { button, countRows, element, messageOf } from "../view/dom.js";
import { Panel } from "../view/panel.js";
import { ResultSource } from "./result-source.js";

const TEXT_ITEM = "ticktable.sql";
const WRITES_ROWS = ["INSERT", "UPDATE", "DELETE"];

export type RunSql = (text: string, signal: AbortSignal) => Promise<SqlResult>;

/** A box for SQL, and beneath it what the last run gave. */
export class SqlBox {
  readonly element: HTMLElement;
  readonly #input = element("textarea", {
    ariaLabel: "SQL",
    placeholder: "SELECT * FROM system.tables",
    value: sessionStorage.getItem(TEXT_ITEM) ?? "",
    spellcheck: false,
    autocapitalize: "off",
    required: true,
  });
  readonly #runButton = element("button", { className: "primary" }, "Run");
  readonly #cancelButton = button("Cancel", () => this.#running?.abort());
  readonly #outcome = element("span", { className: "outcome", role: "status" });
  readonly #problem = element("pre", { className: "problem", role: "alert" });
  #running: AbortController | undefined;
  #panel: Panel | undefined;

  constructor(private readonly runSql: RunSql) {
    const keys = element("small", {}, "Ctrl+Enter runs, Escape cancels");
    const form = element(
      "form",
      {},
      this.#input,
      element("div", {}, this.#runButton, this.#cancelButton, this.#outcome, keys),
      this.#problem,
    );
    this.element = element("section", { className: "sql", ariaLabel: "SQL box" }, form);
    this.#cancelButton.disabled = true;
    this.#input.oninput = () => sessionStorage.setItem(TEXT_ITEM, this.#input.value);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (!this.#running) void this.#run();
    };
    form.onkeydown = ({ key, ctrlKey, metaKey }) => {
      if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit();
      if (key === "Escape") this.#running?.abort();
    };
  }

  focus(): void {
    this.#input.focus();
  }

  async #run(): Promise<void> {
    this.#running = new AbortController();
    this.#cancelButton.disabled = false;
    // Rows of the last query must not pass for those of this one.
    this.#panel?.close();
    this.#problem.textContent = "";
    this.#outcome.textContent = "Running…";
    const started = performance.now();
    try {
      const result = await this.runSql(this.#input.value, this.#running.signal);
      const took = `${Math.round(performance.now() - started).toLocaleString("en")} ms`;
      this.#outcome.textContent = `${this.#show(result)} · ${took}`;
    } catch (error) {
      const code = error instanceof TicktableError ? error.code : "";
      // The server may have got further than the page has heard.
      const isUnsure = code === "Cancelled" || code === "Disconnected";
      this.#outcome.textContent = code === "Cancelled" ? "Cancelled" : "Failed";
      if (isUnsure) this.#outcome.append(". A write may have been made");
      if (code !== "Cancelled") this.#problem.textContent = messageOf(error);
    } finally {
      this.#running = undefined;
      if (document.activeElement === this.#cancelButton) this.#runButton.focus();
      this.#cancelButton.disabled = true;
    }
  }

  /** Gives a word on the result. */
  #show(result: SqlResult): string {
    if ("command" in result) {
      const { command, rowCount } = result;
      return WRITES_ROWS.includes(command) ? `${command}: ${countRows(rowCount)}` : command;
    }
    const { fields, rows, isTruncated } = result;
    const count = countRows(rows.length);
    const summary = isTruncated ? `The first ${count}; there are more` : count;
    this.#panel = new Panel(new ResultSource(fields, rows), {
      name: "Result",
      chart: false,
      summary,
    });
    this.element.append(this.#panel.element);
    return "Done";
  }
}
