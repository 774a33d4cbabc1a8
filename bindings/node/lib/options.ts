// Options as the native library takes them.

import * as check from "./check.js";
import { Encoder } from "./encode.js";
import type { Selection, Slice } from "./native.js";
import type { SelectOptions, Settings } from "./types.js";

export const SELECT_OPTIONS = ["columns", "rows", "between"];

const SETTING_CHECKS = {
  keepRows: check.count,
  keepForMs: check.milliseconds,
  timeColumn: check.text,
  keepVersions: check.count,
  maxBytes: check.count,
  ringBytes: check.count,
};

export const SETTINGS = Object.keys(SETTING_CHECKS);

export function settingsChange(settings: Partial<Settings>): object {
  const change: Record<string, unknown> = {};
  for (const [name, checked] of Object.entries(SETTING_CHECKS)) {
    const value = settings[name as keyof Settings];
    const lifted = value === null && name !== "keepVersions" && name !== "ringBytes";
    if (value !== undefined) change[name] = lifted ? null : checked(value, name);
  }
  return change;
}

export function selection(options: SelectOptions): Selection {
  return {
    columns: check.optional(check.names, options.columns, "columns"),
    rows: check.optional(slice, options.rows, "rows"),
    between: check.optional(bounds, options.between, "between"),
  };
}

export function slice(rows: unknown, what: string): Slice {
  const pair = Array.isArray(rows) && rows.length <= 2;
  if (!pair && (typeof rows !== "object" || Array.isArray(rows))) {
    throw check.wrong(what, "[start, end] or { start, end }", rows);
  }
  if (!pair) check.options(rows, ["start", "end"], what);
  const { start, end } = pair ? { start: rows[0], end: rows[1] } : (rows as Slice);
  return {
    start: check.optional(check.integer, start, `the start of ${what}`),
    end: check.optional(check.integer, end, `the end of ${what}`),
  };
}

function bounds(between: unknown, what: string): Uint8Array {
  if (!Array.isArray(between) || between.length !== 2) {
    throw check.wrong(what, "[low, high]", between);
  }
  const encoder = Encoder.take();
  encoder.tuple(between[0] ?? []);
  encoder.tuple(between[1] ?? []);
  return encoder.finish();
}

export function sortColumns(orderBy: unknown): { column: string; descending: boolean }[] {
  return Array.from(Array.isArray(orderBy) ? orderBy : [orderBy], (entry) => {
    const [column, direction] = Array.isArray(entry) ? entry : [entry, "ascending"];
    if (direction !== "ascending" && direction !== "descending") {
      throw check.wrong("a direction in orderBy", '"ascending" or "descending"', direction);
    }
    return { column: check.text(column, "orderBy"), descending: direction === "descending" };
  });
}
