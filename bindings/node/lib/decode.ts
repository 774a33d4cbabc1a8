// Turns the bytes of a native reply into values.

import { exactDate, exactIsoString } from "./dates.js";
import { TicktableError } from "./errors.js";
import { Tag } from "./tags.js";
import type { Json, Row, Value } from "./types.js";

/** Up to this length a loop beats a call into Node. Longer strings would be built as ropes. */
const SHORT_TEXT = 12;

/** Where replies are written. Each is decoded in full before the next call. */
export const replies = Buffer.allocUnsafeSlow(64 << 10);
const repliesView = new DataView(replies.buffer);

/** The names of a row's columns, ready for making many rows. */
export class RowShape {
  readonly names: readonly string[];
  /** Copying it gives each row its layout at once, and makes `__proto__` a name like any other. */
  readonly blank: Row;

  constructor(names: readonly string[]) {
    this.names = names;
    this.blank = Object.fromEntries(names.map((name) => [name, null]));
  }
}

export class Decoder {
  readonly #bytes: Buffer;
  readonly #view: DataView;
  #at = 0;

  /** `large` is what a native call returns: a reply that did not fit in `replies`. */
  constructor(large: Buffer | null) {
    this.#bytes = large ?? replies;
    this.#view = large ? new DataView(large.buffer, large.byteOffset) : repliesView;
  }

  /** Steps over `tag` if it comes next. */
  skip(tag: Tag): boolean {
    const found = this.#bytes[this.#at] === tag;
    if (found) this.#at++;
    return found;
  }

  shape(): RowShape {
    return new RowShape(this.#several(() => this.#text()));
  }

  row(shape: RowShape): Row {
    const row = { ...shape.blank };
    for (const name of shape.names) row[name] = this.#value();
    return row;
  }

  #value(): Value {
    const tag = this.#bytes[this.#at++];
    switch (tag) {
      case Tag.Number:
        return this.#view.getFloat64(this.#advance(8), true);
      case Tag.Int64:
        return this.#view.getBigInt64(this.#advance(8), true);
      case Tag.Text:
        return this.#text();
      case Tag.Null:
        return null;
      case Tag.False:
      case Tag.True:
        return tag === Tag.True;
      case Tag.Uint64:
        return this.#view.getBigUint64(this.#advance(8), true);
      case Tag.Date:
        return exactDate(this.#view.getFloat64(this.#advance(8), true), this.#count());
      case Tag.Bytes: {
        const start = this.#advance(this.#count());
        return new Uint8Array(this.#bytes.subarray(start, this.#at));
      }
      case Tag.List:
        return this.#several(() => this.#value());
      case Tag.Struct:
        return Object.fromEntries(this.#several(() => [this.#text(), this.#value()]));
      case Tag.Map:
        return new Map(this.#several(() => [this.#value(), this.#value()]));
      default:
        throw new TicktableError("Internal", `a reply has the unknown tag ${tag}`);
    }
  }

  #text(): string {
    const start = this.#advance(this.#count());
    const end = this.#at;
    if (end - start <= SHORT_TEXT) {
      let text = "";
      let seen = 0;
      for (let at = start; at < end; at++) {
        const byte = this.#bytes[at] as number;
        text += String.fromCharCode(byte);
        seen |= byte;
      }
      if (seen < 0x80) return text;
    }
    return this.#bytes.toString("utf8", start, end);
  }

  #several<T>(read: () => T): T[] {
    const items: T[] = [];
    for (let left = this.#count(); left > 0; left--) items.push(read());
    return items;
  }

  #count(): number {
    return this.#view.getUint32(this.#advance(4), true);
  }

  #advance(size: number): number {
    this.#at += size;
    return this.#at - size;
  }
}

/** A value as JSON can hold it. What JSON would round or drop becomes text. */
export function toJson(value: Value): Json {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(toJson);
  if (value instanceof Date) return exactIsoString(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (value instanceof Map) return [...value].map(toJson);
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, toJson(part)]));
}
