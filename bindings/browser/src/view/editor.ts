import type { Value } from "../client/values.js";
import { oneLine } from "./cells.js";
import { button, clamp, element, messageOf } from "./dom.js";
import { format, formatKey } from "./format.js";
import type { Cell } from "./grid.js";
import { parse } from "./parse.js";
import type { Frame, Source } from "./source.js";
import { valueType } from "./types.js";

const MARGIN_PIXELS = 8;

/** The form that edits one cell. It holds on to the row's key, since the row may move meanwhile. */
export class Editor {
  readonly element: HTMLFormElement;
  readonly #input = element("textarea", { rows: 1, spellcheck: false, autocapitalize: "off" });
  readonly #problem = element("p", { className: "problem", role: "alert" });
  #saving = false;
  #outdated = false;

  constructor(
    private readonly source: Source,
    private readonly frame: Frame,
    private readonly cell: Cell,
    private readonly onClose: () => void,
  ) {
    const { row, field } = cell;
    const type = valueType(field);
    const value = row[field.name] ?? null;
    this.#input.value = value === null ? "" : format(value, type);
    this.#input.placeholder = value === null ? "null" : "";
    // Taken from the element, which has changed any line endings.
    const untouched = this.#input.value;
    const title = element(
      "span",
      {},
      element("b", {}, oneLine(field.name)),
      ` of ${oneLine(formatKey(row, frame.fields, frame.key))}`,
    );
    const setNull = button("Set null", () => this.#save(() => null));
    setNull.hidden = !field.nullable;
    this.element = element(
      "form",
      { className: "editor", role: "dialog", ariaLabel: "Edit cell" },
      element("label", {}, title, this.#input),
      this.#problem,
      element(
        "div",
        { className: "actions" },
        element("button", { className: "primary" }, "Save"),
        button("Cancel", () => this.close()),
        setNull,
      ),
    );
    this.element.onsubmit = (event) => {
      event.preventDefault();
      if (this.#input.value === untouched) this.close();
      else void this.#save(() => parse(this.#input.value, type));
    };
    this.element.onkeydown = (event) => this.#press(event);
  }

  /** Opens within `parent`, over the cell's box. */
  open(parent: HTMLElement, box: DOMRect | undefined, typed?: string): void {
    parent.append(this.element);
    const within = parent.getBoundingClientRect();
    const { offsetWidth, offsetHeight, style } = this.element;
    const place = (wanted: number, room: number) =>
      `${clamp(wanted, MARGIN_PIXELS, room - MARGIN_PIXELS)}px`;
    style.left = place((box?.left ?? 0) - within.left, within.width - offsetWidth);
    // Half as much again leaves room for a refusal.
    style.top = place((box?.bottom ?? 0) - within.top, within.height - 1.5 * offsetHeight);
    this.#input.focus();
    if (typed === undefined) this.#input.select();
    else this.#input.value = typed;
  }

  /** Takes each later frame. A count in one unit must not be written to a column in another. */
  notice({ fields }: Frame): void {
    if (fields === this.frame.fields) return;
    const now = fields.map(String);
    this.#outdated = this.frame.fields.some(
      (field) =>
        (field === this.cell.field || this.frame.key.includes(field.name)) &&
        !now.includes(String(field)),
    );
  }

  close(): void {
    if (!this.element.isConnected) return;
    this.element.remove();
    this.onClose();
  }

  async #save(read: () => Value): Promise<void> {
    if (this.#saving) return;
    this.#saving = true;
    this.#problem.textContent = "";
    const { row, field } = this.cell;
    try {
      if (this.#outdated) throw new Error("The column has changed since this edit began.");
      const key = this.frame.key.map((name) => [name, row[name]]);
      await this.source.edit(Object.fromEntries([...key, [field.name, read()]]));
      this.close();
    } catch (error) {
      this.#problem.textContent = messageOf(error);
      this.#input.ariaInvalid = "true";
      this.#input.focus();
    } finally {
      this.#saving = false;
    }
  }

  #press(event: KeyboardEvent): void {
    event.stopPropagation();
    if (event.isComposing) return;
    if (event.key === "Escape") this.close();
    if (event.key === "Enter" && !event.shiftKey && event.target === this.#input) {
      event.preventDefault();
      this.element.requestSubmit();
    }
  }
}
