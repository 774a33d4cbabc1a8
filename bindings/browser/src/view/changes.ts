import { DataType } from "apache-arrow";
import type { Row, Value } from "../client/values.js";
import { fingerprint, identity } from "./format.js";
import { cellOf, type Frame, sameFields } from "./source.js";
import { isNumeric, valueType } from "./types.js";

export interface Change {
  direction: "up" | "down" | "other";
  /** By `performance.now()`. */
  at: number;
}

interface Seen {
  row: Row;
  changes: Map<string, Change>;
}

/** The last change of each cell in view. Rows are matched by key, so one that moves keeps its own. */
export class Changes {
  #frame: Frame | undefined;
  #byKey = new Map<string, Seen>();
  #byRow = new Map<Row, Seen>();

  note(frame: Frame): void {
    if (this.#frame && !sameFields(this.#frame.fields, frame.fields)) this.#byKey.clear();
    this.#frame = frame;
    const before = this.#byKey;
    this.#byKey = new Map();
    this.#byRow = new Map();
    if (frame.key.length === 0) return;
    const at = performance.now();
    for (const row of frame.rows) {
      const key = identity(row, frame.key);
      const seen = before.get(key) ?? { row, changes: new Map() };
      for (const field of seen.row === row ? [] : frame.fields) {
        const [old, now] = [cellOf(seen.row, field.name), cellOf(row, field.name)];
        if (old === undefined || now === undefined || same(old, now)) continue;
        seen.changes.set(field.name, { direction: direction(old, now, valueType(field)), at });
      }
      seen.row = row;
      this.#byKey.set(key, seen);
      this.#byRow.set(row, seen);
    }
  }

  of(row: Row | undefined, column: string): Change | undefined {
    return row && this.#byRow.get(row)?.changes.get(column);
  }
}

const same = (a: Value, b: Value) =>
  Object.is(a, b) || (typeof a === "object" && fingerprint(a) === fingerprint(b));

function direction(old: Value, now: Value, type: DataType): Change["direction"] {
  if (old === null || now === null || !isNumeric(type)) return "other";
  const [a, b] = DataType.isDecimal(type) ? [Number(old), Number(now)] : [old, now];
  if (a < b) return "up";
  return a > b ? "down" : "other";
}
