// Barrage's compressed sets of row keys, and its bitsets of columns.

import { malformed } from "./errors.js";

/** Inclusive ranges in ascending order. Keys have 63 bits. */
export type RowSet = [first: bigint, last: bigint][];

export interface Shift {
  first: bigint;
  last: bigint;
  by: bigint;
}

const [OFFSET, SHORT_ARRAY, BYTE_ARRAY, END] = [1, 2, 3, 4];
const [SHORT, INT, LONG, BYTE] = [1, 2, 3, 4];

/** More rows than a page could hold. A larger set is refused before anything is allocated. */
const MOST_ROWS = 2 ** 26;

class Cursor {
  readonly #view: DataView;
  #at = 0;

  constructor(bytes: Uint8Array) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  read(width: number): bigint {
    const [view, at] = [this.#view, this.#at];
    this.#at += width === BYTE ? 1 : 2 ** width;
    if (this.#at > view.byteLength) throw malformed("a row set is cut short");
    if (width === BYTE) return BigInt(view.getInt8(at));
    if (width === SHORT) return BigInt(view.getInt16(at, true));
    if (width === INT) return BigInt(view.getInt32(at, true));
    if (width === LONG) return view.getBigInt64(at, true);
    throw malformed("a row set has an unknown width");
  }

  rowSet(): RowSet {
    const ranges: RowSet = [];
    const take = (value: bigint) => {
      const open = ranges.at(-1);
      if (open ? value === 0n : value < 0n) throw malformed("a row set is out of order");
      const key = (open?.[1] ?? 0n) + (value < 0n ? -value : value);
      if (open && value < 0n) open[1] = key;
      else ranges.push([key, key]);
    };
    for (;;) {
      const byte = Number(this.read(BYTE));
      const [command, width] = [byte >> 3, byte & 7];
      if (command === END) return ranges;
      if (command === OFFSET) take(this.read(width));
      else if (command === SHORT_ARRAY || command === BYTE_ARRAY) {
        for (let left = this.read(width); left > 0n; left--) {
          take(this.read(command === SHORT_ARRAY ? SHORT : BYTE));
        }
      } else throw malformed("a row set has an unknown command");
    }
  }
}

export function decodeRowSet(bytes: Uint8Array | undefined): RowSet {
  return bytes?.length ? new Cursor(bytes).rowSet() : [];
}

export function decodeShifts(bytes: Uint8Array | undefined): Shift[] {
  if (!bytes?.length) return [];
  const cursor = new Cursor(bytes);
  const next = () => keysOf(cursor.rowSet());
  const [starts, ends, destinations] = [next(), next(), next()];
  return starts.map((first, index) => {
    const [last, destination] = [ends[index], destinations[index]];
    if (last === undefined || destination === undefined) throw malformed("a shift is incomplete");
    return { first, last, by: destination - first };
  });
}

/** The set of `count` keys from `first`. */
export function encodeRange(first: number, count: number): Uint8Array {
  const values = [first, 1 - count].slice(0, count);
  const view = new DataView(new ArrayBuffer(9 * values.length + 1));
  values.forEach((value, index) => {
    view.setUint8(9 * index, (OFFSET << 3) | LONG);
    view.setBigInt64(9 * index + 1, BigInt(value), true);
  });
  view.setUint8(9 * values.length, END << 3);
  return new Uint8Array(view.buffer);
}

export function sizeOf(set: RowSet): number {
  const size = set.reduce((sum, [first, last]) => sum + Number(last - first) + 1, 0);
  if (size > MOST_ROWS) throw malformed(`${size} rows are too many for a page; ask for a viewport`);
  return size;
}

export function keysOf(set: RowSet): bigint[] {
  const keys = new Array<bigint>(sizeOf(set));
  let next = 0;
  for (const [first, last] of set) {
    for (let key = first; key <= last; key++) keys[next++] = key;
  }
  return keys;
}

export function encodeColumns(wanted: readonly boolean[]): Uint8Array {
  return Uint8Array.from({ length: Math.ceil(wanted.length / 8) }, (_, byte) =>
    wanted.slice(8 * byte, 8 * byte + 8).reduce((bits, has, bit) => bits | (+has << bit), 0),
  );
}

export const hasColumn = (bits: Uint8Array, column: number) =>
  (((bits[column >> 3] ?? 0) >> (column & 7)) & 1) === 1;
