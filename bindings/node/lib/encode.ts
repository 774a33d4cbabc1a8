// Turns the caller's values into bytes. Getters run here, before any native call starts.

import { constants } from "node:buffer";
import { types } from "node:util";
import { wrong } from "./check.js";
import { furtherNanos } from "./dates.js";
import { hasCode, invalid, show } from "./errors.js";
import { Tag } from "./tags.js";

const FIRST_BYTES = 16 << 10;
/** A larger buffer is not kept for the next write. */
const KEPT_BYTES = 1 << 20;
const MAX_BYTES = Math.min(2 ** 32 - 1, constants.MAX_LENGTH);
/** Twice what a type allows, as a list of pairs takes two levels. It stops at a cycle. */
const MAX_DEPTH = 64;
/** Up to this length a loop beats a call into Node. */
const SHORT_TEXT = 32;
const INT64_END = 2n ** 63n;
const UINT64_END = 2n ** 64n;
const DECIMAL_END = 10n ** 76n;

let spare: Encoder | undefined;

export class Encoder {
  bytes = Buffer.allocUnsafeSlow(FIRST_BYTES);
  length = 0;
  #view = new DataView(this.bytes.buffer);
  #names: readonly string[] = [];

  /** An empty encoder that nobody else has, even if a getter starts a write of its own. */
  static take(): Encoder {
    const encoder = spare ?? new Encoder();
    spare = undefined;
    return encoder;
  }

  /** Ends the use of `bytes`. */
  giveBack(): void {
    this.length = 0;
    this.#names = [];
    if (this.bytes.length <= KEPT_BYTES) spare = this;
  }

  /** The bytes, for good. */
  finish(): Uint8Array {
    const used = this.bytes.subarray(0, this.length);
    if (this.bytes.length > KEPT_BYTES) return used;
    const copy = Buffer.from(used);
    this.giveBack();
    return copy;
  }

  /** Starts a row, whose cells must follow. */
  startRow(names: readonly string[]): void {
    if (!sameNames(names, this.#names)) {
      this.#counted(Tag.Names, names.length);
      for (const name of names) this.#text(name);
      this.#names = names;
    }
    this.#tag(Tag.Row);
  }

  cell(column: string, value: unknown): void {
    try {
      if (value === undefined) this.#tag(Tag.Omitted);
      else this.#value(value, 0);
    } catch (error) {
      if (!hasCode(error, "InvalidData")) throw error;
      throw invalid(`column ${JSON.stringify(column)}: ${error.message}`);
    }
  }

  /** A key or a bound: one value, or an array with a value for each column. */
  tuple(key: unknown): void {
    this.#value(Array.isArray(key) ? key : [key], 0);
  }

  #value(value: unknown, depth: number): void {
    if (typeof value === "number") {
      const at = this.#tagged(Tag.Number, 8);
      this.#view.setFloat64(at, value, true);
    } else if (typeof value === "string") {
      this.#tag(Tag.Text);
      this.#text(value);
    } else if (typeof value === "bigint") this.#bigint(value);
    else if (typeof value === "boolean") this.#tag(value ? Tag.True : Tag.False);
    else if (value === null || value === undefined) this.#tag(Tag.Null);
    else if (typeof value === "object") this.#object(value, depth + 1);
    else throw invalid(`a table cannot hold ${show(value)}`);
  }

  #bigint(value: bigint): void {
    if (BigInt.asIntN(64, value) === value) {
      const at = this.#tagged(Tag.Int64, 8);
      this.#view.setBigInt64(at, value, true);
    } else if (value >= INT64_END && value < UINT64_END) {
      const at = this.#tagged(Tag.Uint64, 8);
      this.#view.setBigUint64(at, value, true);
    } else if (value > -DECIMAL_END && value < DECIMAL_END) {
      this.#tag(Tag.WideInteger);
      this.#text(value.toString());
    } else throw invalid("no type holds an integer of more than 76 digits");
  }

  #object(value: object, depth: number): void {
    if (depth > MAX_DEPTH) throw invalid("the value is nested too deeply, or holds itself");
    if (Array.isArray(value)) this.#list(value, depth);
    else if (types.isDate(value)) this.#date(value);
    else if (types.isUint8Array(value)) {
      const { length } = value;
      this.#counted(Tag.Bytes, length);
      const at = this.#reserve(length);
      if (length > 0) this.bytes.set(value, at);
    } else if (types.isTypedArray(value)) this.#list(value, depth);
    else if (types.isMap(value)) {
      const entries = [...value];
      this.#counted(Tag.Map, entries.length);
      for (const [key, item] of entries) {
        this.#value(key, depth);
        this.#value(item, depth);
      }
    } else this.#struct(value, depth);
  }

  #list(items: ArrayLike<unknown>, depth: number): void {
    const { length } = items;
    this.#counted(Tag.List, length);
    for (let index = 0; index < length; index++) this.#value(items[index], depth);
  }

  #struct(value: object, depth: number): void {
    // A Set or a Promise would otherwise pass for a struct of nulls.
    if (Object.prototype.toString.call(value) !== "[object Object]") {
      throw invalid(`a table cannot hold ${show(value)}`);
    }
    const fields = Object.entries(value);
    this.#counted(Tag.Struct, fields.length);
    for (const [name, field] of fields) {
      this.#text(name);
      this.#value(field, depth);
    }
  }

  #date(date: Date): void {
    const millis = date.getTime();
    if (Number.isNaN(millis)) throw invalid("a table cannot hold an invalid Date");
    const at = this.#tagged(Tag.Date, 12);
    this.#view.setFloat64(at, millis, true);
    this.#view.setUint32(at + 8, furtherNanos(date), true);
  }

  #text(text: string): void {
    if (text.length <= SHORT_TEXT && this.#ascii(text)) return;
    if (!text.isWellFormed()) throw wrong("text", "free of lone surrogates", text);
    const length = Buffer.byteLength(text);
    const at = this.#reserve(4 + length);
    this.#view.setUint32(at, length, true);
    this.bytes.write(text, at + 4, length);
  }

  #ascii(text: string): boolean {
    const at = this.#reserve(4 + text.length);
    const { bytes } = this;
    let seen = 0;
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index);
      bytes[at + 4 + index] = unit;
      seen |= unit;
    }
    this.#view.setUint32(at, text.length, true);
    if (seen >= 0x80) this.length = at;
    return seen < 0x80;
  }

  #counted(tag: Tag, count: number): void {
    const at = this.#tagged(tag, 4);
    this.#view.setUint32(at, count, true);
  }

  #tag(tag: Tag): void {
    this.#tagged(tag, 0);
  }

  #tagged(tag: Tag, size: number): number {
    const at = this.#reserve(1 + size);
    this.bytes[at] = tag;
    return at + 1;
  }

  /** Where the next `size` bytes go. It may replace `bytes` and the view, so call it first. */
  #reserve(size: number): number {
    const at = this.length;
    if (at + size > this.bytes.length) this.#grow(at + size);
    this.length = at + size;
    return at;
  }

  #grow(needed: number): void {
    if (needed > MAX_BYTES) throw invalid("the rows of one write take over 4 GiB");
    const bytes = Buffer.allocUnsafeSlow(Math.min(2 * needed, MAX_BYTES));
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}

function sameNames(a: readonly string[], b: readonly string[]): boolean {
  return a === b || (a.length === b.length && a.every((name, index) => name === b[index]));
}
