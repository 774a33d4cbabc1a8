// How a cell of the grid reads and looks.

import { DataType, type Field } from "apache-arrow";
import type { Value } from "../client/values.js";
import type { Change } from "./changes.js";
import { format } from "./format.js";
import { valueType } from "./types.js";

const CELL_CHARACTERS = 200;
const ALIGNED_DECIMALS = 8;
const FLASH_MILLISECONDS = 700;
const CONTROL_PICTURES = 0x2400;

/** The texts of one column. Floats are padded with zeros, so that their points line up. */
export class ColumnText {
  #decimals = 0;

  constructor(private readonly field: Field) {}

  of(values: (Value | undefined)[]): string[] {
    const type = valueType(this.field);
    const texts = values.map((value) => (value === undefined ? "" : oneLine(format(value, type))));
    if (!DataType.isFloat(type)) return texts;
    const decimals = texts.map((text) => /^-?\d+\.?(\d*)$/.exec(text)?.[1]?.length);
    for (const count of decimals) {
      if (count && count <= ALIGNED_DECIMALS) this.#decimals = Math.max(this.#decimals, count);
    }
    return texts.map((text, row) => {
      const count = decimals[row];
      if (count === undefined || count >= this.#decimals) return text;
      return `${text}${count ? "" : "."}${"0".repeat(this.#decimals - count)}`;
    });
  }
}

/** Shortened, with control characters made visible. */
export function oneLine(text: string): string {
  const short = text.length > CELL_CHARACTERS ? `${text.slice(0, CELL_CHARACTERS)}…` : text;
  return short.replace(/[^ -\u{10ffff}]/gu, (control) =>
    String.fromCharCode(CONTROL_PICTURES + control.charCodeAt(0)),
  );
}

const flashes = new WeakMap<HTMLElement, { change: Change; animation: Animation }>();

/** Cells are reused as rows scroll, so a flash resumes from its age in whichever shows its row. */
export function flash(cell: HTMLElement, change: Change | undefined): void {
  const running = flashes.get(cell);
  if (running?.change === change) return;
  running?.animation.cancel();
  flashes.delete(cell);
  const age = change ? performance.now() - change.at : Infinity;
  if (!change || age >= FLASH_MILLISECONDS) return;
  const animation = cell.animate(
    { backgroundColor: `var(--flash-${change.direction})`, offset: 0 },
    { id: change.direction, duration: FLASH_MILLISECONDS, delay: -age, easing: "steps(7)" },
  );
  flashes.set(cell, { change, animation });
}
