// Values as text. Nothing is rounded: parse.ts reads each text back to the same value.

import { DataType, DateUnit, type Field, Precision } from "apache-arrow";
import { decimalText, type Row, type Value } from "../client/values.js";
import { valueType } from "./types.js";

export function format(value: Value, type: DataType): string {
  if (value === null) return "null";
  if (value instanceof Uint8Array) {
    return `0x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  }
  if (typeof value === "object") return formatNested(value, type);
  if (typeof value === "string" || typeof value === "boolean") return String(value);
  if (DataType.isTimestamp(type)) {
    const moment = formatMoment(BigInt(value), 3 * type.unit);
    return moment ? moment + (type.timezone ? "Z" : "") : String(value);
  }
  if (DataType.isDate(type)) {
    const milliseconds = BigInt(value) * (type.unit === DateUnit.DAY ? 86_400_000n : 1n);
    return formatMoment(milliseconds, 3)?.split(" ")[0] ?? String(value);
  }
  if (DataType.isTime(type)) {
    return formatMoment(BigInt(value), 3 * type.unit)?.split(" ")[1] ?? String(value);
  }
  if (DataType.isFloat(type) && type.precision === Precision.SINGLE) {
    return String(shortestSingle(Number(value)));
  }
  return String(value);
}

/** Names a row of a keyed table, such as `symbol ABC`. */
export function formatKey(row: Row, fields: readonly Field[], key: readonly string[]): string {
  return fields
    .filter(({ name }) => key.includes(name))
    .map((field) => `${field.name} ${format(row[field.name] ?? null, valueType(field))}`)
    .join(", ");
}

/** Equal for equal values, and otherwise different. */
export const fingerprint = (value: Value | undefined): string =>
  JSON.stringify(value ?? null, (_, part) =>
    typeof part === "bigint" || typeof part === "number" ? String(part) : part,
  );

export const identity = (row: Row, key: readonly string[]) =>
  fingerprint(key.map((name) => row[name] ?? null));

/** `count` has `digits` digits of a second. Undefined beyond the range of `Date`. */
function formatMoment(count: bigint, digits: number): string | undefined {
  const perSecond = 10n ** BigInt(digits);
  const fraction = ((count % perSecond) + perSecond) % perSecond;
  const date = new Date(Number((count - fraction) / perSecond) * 1000);
  if (Number.isNaN(date.getTime())) return undefined;
  const whole = date.toISOString().slice(0, -".000Z".length).replace("T", " ");
  return whole + decimalText(fraction, digits).slice(1);
}

/** The double with the fewest digits that rounds to the same 32-bit float. */
function shortestSingle(value: number): number {
  for (let digits = 1; digits < 10; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
  return value;
}

function formatNested(value: object, type: DataType): string {
  const inner = (part: Value, field?: Field) => {
    const partType = field && !DataType.isUnion(type) ? valueType(field) : type;
    return typeof part === "string" && !DataType.isDecimal(partType)
      ? JSON.stringify(part)
      : format(part, partType);
  };
  const children = type.children ?? [];
  if (Array.isArray(value)) return `[${value.map((item) => inner(item, children[0])).join(", ")}]`;
  const parts = Object.entries(value).map(([name, part]) => {
    const field = children.find((child) => child.name === name);
    return `${name}: ${inner(part, field)}`;
  });
  return `{${parts.join(", ")}}`;
}
