import type { Schema } from "apache-arrow";
import { malformed } from "./errors.js";
import { keysOf, type RowSet } from "./row-set.js";
import type { Update } from "./types.js";
import type { WireUpdate } from "./updates.js";
import { type Row, rowsOf, type Value } from "./values.js";

/**
 * The rows of one stream, kept up to date.
 *
 * A subscription to a viewport names rows by their position in it. Other streams name them by
 * sparse, ordered keys.
 */
export class Replica {
  readonly #rows: Row[] = [];
  readonly #keys: bigint[] | undefined;
  #window = { first: 0, reverse: false };
  #isFirst = true;

  constructor(
    private readonly schema: Schema,
    isViewport: boolean,
  ) {
    this.#keys = isViewport ? undefined : [];
  }

  apply(update: WireUpdate): Update {
    if (update.viewport) {
      this.#window = { first: Number(update.viewport[0]?.[0] ?? 0), reverse: update.reverse };
    }
    const removed = this.#remove(update);
    this.#shift(update);
    const addedKeys = keysOf(update.included);
    const added = this.#add(addedKeys, update);
    const modified = this.#modify(addedKeys.length, update);
    const isSnapshot = this.#isFirst;
    this.#isFirst = false;
    const { first, reverse } = this.#window;
    const { version, tableRows } = update;
    const start = reverse ? tableRows - first - this.#rows.length : first;
    return {
      schema: this.schema,
      version,
      tableRows,
      first: this.#rows.length === 0 ? 0 : start,
      rows: this.#rows,
      isSnapshot,
      removed,
      added,
      modified,
    };
  }

  #remove({ isSnapshot, removed, added, included }: WireUpdate): Row[] {
    // A snapshot of a whole table lists every row, though it may carry only some of them.
    const positions =
      isSnapshot && this.#keys
        ? this.#keys.flatMap((key, at) => (has(added, key) && !has(included, key) ? [] : at))
        : this.#positionsOf(removed);
    if (this.#keys) removeAt(this.#keys, positions);
    return removeAt(this.#rows, positions);
  }

  #shift({ shifts }: WireUpdate): void {
    const keys = this.#keys ?? [];
    const spans = shifts.map(({ first, last, by }) => ({
      start: rank(keys, first),
      end: rank(keys, last + 1n),
      by,
    }));
    for (const { start, end, by } of spans) {
      for (let at = start; at < end; at++) keys[at] = (keys[at] as bigint) + by;
    }
  }

  #add(added: bigint[], { values }: WireUpdate): Row[] {
    const keys = this.#keys;
    const positions = added.map((key, before) => (keys ? rank(keys, key) + before : Number(key)));
    if ((positions.at(-1) ?? -1) >= this.#rows.length + added.length) {
      throw malformed("a row is added outside the viewport");
    }
    const columns = this.schema.fields.flatMap(({ name }, column): [string, Value[]][] =>
      values[column] ? [[name, values[column]]] : [],
    );
    const rows = rowsOf(columns, added.length);
    if (keys) insertAt(keys, positions, added);
    insertAt(this.#rows, positions, rows);
    return rows;
  }

  /** A changed row is a new object, so those handed out earlier stay as they were. */
  #modify(skipped: number, { modified, values }: WireUpdate): Row[] {
    const changed = new Map<number, Record<string, Value>>();
    for (const [column, { name }] of this.schema.fields.entries()) {
      if (!values[column]) continue;
      for (const [index, at] of this.#positionsOf(modified[column] ?? []).entries()) {
        const row = changed.get(at) ?? { ...this.#rows[at] };
        row[name] = values[column][skipped + index] ?? null;
        changed.set(at, row);
      }
    }
    for (const [at, row] of changed) this.#rows[at] = row;
    return [...changed].sort(([a], [b]) => a - b).map(([, row]) => row);
  }

  #positionsOf(set: RowSet): number[] {
    const keys = this.#keys;
    return keysOf(set).map((key) => {
      const at = keys ? rank(keys, key) : Number(key);
      if (keys ? keys[at] === key : at < this.#rows.length) return at;
      throw malformed(`an update names row ${key}, which is not there`);
    });
  }
}

/** How many leading items pass `isBefore`. */
function partition<T>(items: T[], isBefore: (item: T) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}

const rank = (keys: bigint[], key: bigint) => partition(keys, (other) => other < key);

function has(set: RowSet, key: bigint): boolean {
  const range = set[partition(set, ([, last]) => last < key)];
  return range !== undefined && range[0] <= key;
}

/** In one pass over the items after the first position. Positions ascend. */
function removeAt<T>(items: T[], positions: number[]): T[] {
  const removed: T[] = [];
  for (let at = positions[0] ?? items.length; at < items.length; at++) {
    if (at === positions[removed.length]) removed.push(items[at] as T);
    else items[at - removed.length] = items[at] as T;
  }
  items.length -= removed.length;
  return removed;
}

/** Positions ascend, and count after the insertion. */
function insertAt<T>(items: T[], positions: number[], added: T[]): void {
  for (const item of added) items.push(item);
  for (let at = items.length - 1, left = added.length; left > 0; at--) {
    items[at] = (at === positions[left - 1] ? added[--left] : items[at - left]) as T;
  }
}
