// From what is typed for a column to filters. The server reads the values.

import type { DataType } from "apache-arrow";
import type { Filter } from "../client/types.js";
import { isText } from "./types.js";

type Comparison = "=" | "!=" | "<" | "<=" | ">" | ">=";

const NULL_TEST = /^is (not )?null$/i;
const COMPARISON = /^(!=|<=|>=|[=<>])\s*(.*)$/s;
const RANGE = /^(.+?)\s*\.\.\s*(.*)$/s;

/** None for text that is empty, or is still only an operator. */
export function filtersOf(column: string, type: DataType, typed: string): Filter[] {
  const text = typed.trim();
  const compare = (test: Comparison | "contains", value = "") =>
    value ? [{ column, test, value }] : [];
  const [isNullTest, not] = NULL_TEST.exec(text) ?? [];
  if (isNullTest) return [{ column, test: not ? "is not null" : "is null" }];
  const [, test, value] = COMPARISON.exec(text) ?? [];
  if (test) return compare(test as Comparison, value);
  if (isText(type)) return compare("contains", text);
  const [, low, high] = RANGE.exec(text) ?? [];
  return low ? [...compare(">=", low), ...compare("<=", high)] : compare("=", text);
}

export const filterHint = (type: DataType) =>
  isText(type) ? "Filter: abc, = ABC, is null" : "Filter: 5, > 5, 1..9, is null";
