// Typed text as values. Whether a value fits its column is for the table to say.

import { DataType, DateUnit } from "apache-arrow";
import type { Value } from "../client/values.js";
import { isBytes, isText, typeName } from "./types.js";

interface Syntax {
  expected: string;
  read(text: string): Value | undefined;
}

const INTEGER = /^[+-]?\d+$/;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)$/;
const FLOAT = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const HEX = /^0x([\da-f]{2})*$/i;
const MOMENT =
  /^(?<day>(\d{4}|[+-]\d{6})-\d\d-\d\d)([T ](?<minute>\d\d:\d\d)(:(?<second>\d\d)(\.(?<fraction>\d+))?)?)? ?(?<zone>Z|[+-]\d\d:\d\d)?$/;

export const canParse = (type: DataType) => isText(type) || syntaxOf(type) !== undefined;

/** Empty text is null, except in a text column. Throws with a message for the person typing. */
export function parse(text: string, type: DataType): Value {
  if (isText(type)) return text;
  if (text.trim() === "") return null;
  const syntax = syntaxOf(type);
  if (!syntax) throw new Error(`A ${typeName(type)} cannot be typed in.`);
  const value = syntax.read(text.trim());
  if (value === undefined) throw new Error(`Expected ${syntax.expected}.`);
  return value;
}

function syntaxOf(type: DataType): Syntax | undefined {
  if (DataType.isBool(type)) {
    const read = (text: string) => (/^(true|false)$/i.test(text) ? /^t/i.test(text) : undefined);
    return { expected: "true or false", read };
  }
  if (DataType.isInt(type) || DataType.isDuration(type)) {
    const read = (text: string) => (INTEGER.test(text) ? BigInt(text) : undefined);
    return { expected: "a whole number", read };
  }
  if (DataType.isFloat(type)) return { expected: "a number, such as 1.5 or 2e-3", read: readFloat };
  if (DataType.isDecimal(type)) {
    const read = (text: string) => (DECIMAL.test(text) ? text : undefined);
    return { expected: "a number, such as 10.25", read };
  }
  if (isBytes(type)) return { expected: "bytes in hexadecimal, such as 0x1f00", read: readHex };
  if (DataType.isDate(type)) {
    const read = (text: string) => {
      const seconds = readMoment(`${text} 00:00`, 0, false);
      if (seconds === undefined) return undefined;
      return type.unit === DateUnit.DAY ? seconds / 86_400n : seconds * 1000n;
    };
    return { expected: "a date, such as 2025-01-31", read };
  }
  if (DataType.isTime(type) || DataType.isTimestamp(type)) {
    const digits = 3 * type.unit;
    const time = `09:30:00${digits ? "." : ""}${"0".repeat(digits)}`;
    if (DataType.isTime(type)) {
      const read = (text: string) => readMoment(`1970-01-01 ${text}`, digits, false);
      return { expected: `a time no finer than ${time}`, read };
    }
    const zoned = Boolean(type.timezone);
    return {
      expected: `a time no finer than 2025-01-31 ${time}, with ${zoned ? "Z or an offset" : "no zone"}`,
      read: (text) => readMoment(text, digits, zoned),
    };
  }
  return undefined;
}

function readFloat(text: string): number | undefined {
  const number = Number(text);
  if (/^(NaN|[+-]?Infinity)$/.test(text)) return number;
  return FLOAT.test(text) && Number.isFinite(number) ? number : undefined;
}

function readHex(text: string): Uint8Array | undefined {
  if (!HEX.test(text)) return undefined;
  return Uint8Array.from(text.slice(2).match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

/** The count since 1970, in a unit with `digits` digits of a second. */
function readMoment(text: string, digits: number, zoned: boolean): bigint | undefined {
  const {
    day,
    minute = "00:00",
    second = "00",
    fraction = "",
    zone,
  } = MOMENT.exec(text)?.groups ?? {};
  if (!day || zoned !== Boolean(zone) || /[1-9]/.test(fraction.slice(digits))) return undefined;
  const local = `${day}T${minute}:${second}`;
  const milliseconds = Date.parse(local + (zone ?? "Z"));
  // `Date` would roll 30 February over into March.
  if (Number.isNaN(milliseconds) || !new Date(`${local}Z`).toJSON()?.startsWith(local)) {
    return undefined;
  }
  const part = BigInt(fraction.slice(0, digits).padEnd(digits, "0"));
  return BigInt(milliseconds / 1000) * 10n ** BigInt(digits) + part;
}
