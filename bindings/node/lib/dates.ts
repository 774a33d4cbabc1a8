// A Date counts milliseconds, and a table may count nanoseconds. The rest travels with the Date,
// out of sight, so that a row that is read and written back is unchanged.

import { types } from "node:util";
import { wrong } from "./check.js";

const REST = Symbol("ticktable.rest");

type ExactDate = Date & { [REST]?: { millis: number; nanos: number } };

export function exactDate(millis: number, nanos: number): Date {
  const date = new Date(millis);
  return nanos === 0 ? date : Object.defineProperty(date, REST, { value: { millis, nanos } });
}

/** The nanoseconds past the millisecond. They lapse once the Date is set to another time. */
export function furtherNanos(date: ExactDate): number {
  const rest = date[REST];
  return rest?.millis === date.getTime() ? rest.nanos : 0;
}

/** The exact time of a Date that came from a table, in nanoseconds since 1970. */
export function epochNanoseconds(date: Date): bigint {
  if (!types.isDate(date) || Number.isNaN(date.getTime())) throw wrong("date", "a Date", date);
  return BigInt(date.getTime()) * 1_000_000n + BigInt(furtherNanos(date));
}

export function exactIsoString(date: Date): string {
  const rest = String(furtherNanos(date)).padStart(6, "0");
  return date.toISOString().replace("Z", `${rest.replace(/(000)+$/, "")}Z`);
}
