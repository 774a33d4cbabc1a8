// Checks of arguments, so that JavaScript callers get the same refusals as TypeScript ones.

import { invalid, show } from "./errors.js";

export function wrong(what: string, expected: string, value: unknown): Error {
  return invalid(`${what} must be ${expected}, not ${show(value)}`);
}

export function text(value: unknown, what: string): string {
  if (typeof value === "string" && value.isWellFormed()) return value;
  throw wrong(what, "a well-formed string", value);
}

/** One name or several. */
export function names(value: unknown, what: string): string[] {
  return Array.from(Array.isArray(value) ? value : [value], (name) => text(name, what));
}

export function flag(value: unknown, what: string): boolean {
  if (value === undefined || typeof value === "boolean") return value === true;
  throw wrong(what, "true or false", value);
}

export function integer(value: unknown, what: string): number {
  const number = typeof value === "bigint" ? Number(value) : value;
  if (Number.isSafeInteger(number)) return number as number;
  throw wrong(what, "a whole number below 2^53", value);
}

export function count(value: unknown, what: string): number {
  const number = integer(value, what);
  if (number >= 0) return number;
  throw wrong(what, "zero or more", value);
}

export function wide(value: unknown, what: string): bigint {
  return typeof value === "bigint" ? value : BigInt(integer(value, what));
}

export function milliseconds(value: unknown, what: string): number {
  if (typeof value === "number" && value >= 0) return value;
  throw wrong(what, "a number of milliseconds", value);
}

export function versionOrTag(value: unknown, what: string): number | string {
  return typeof value === "string" ? text(value, what) : count(value, what);
}

export function signal(value: unknown, what: string): AbortSignal {
  if (typeof (value as AbortSignal).addEventListener === "function") return value as AbortSignal;
  throw wrong(what, "an AbortSignal", value);
}

/** Checks a value unless it is null or undefined. */
export function optional<T>(
  check: (value: unknown, what: string) => T,
  value: unknown,
  what: string,
): T | undefined {
  return value === undefined || value === null ? undefined : check(value, what);
}

/** Refuses a misspelt option, which would otherwise do nothing in silence. */
export function options(value: unknown, known: readonly string[], call: string): void {
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw wrong(`the options of ${call}`, "an object", value);
  }
  for (const name of Object.keys(value)) {
    if (!known.includes(name)) {
      throw invalid(`${call} has no option "${name}"; it has ${known.join(", ")}`);
    }
  }
}
