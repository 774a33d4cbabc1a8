// The types of values, data and options.

import type * as Arrow from "apache-arrow";

/** What a column holds. `docs/node.md` says which type gives which. */
export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Date
  | Uint8Array
  | Value[]
  | Map<Value, Value>
  | { [field: string]: Value };

export type Row = Record<string, Value>;

export type Json = null | boolean | number | string | Json[] | { [name: string]: Json };

/** A row, an array of rows, an object of columns, `Rows`, or an apache-arrow Table or batch. */
export type Data = object;

export type Scalar = boolean | number | bigint | string | Date | Uint8Array;

/** A value, or an array with a value for each key column. */
export type Key = Scalar | readonly Value[];

/** One key's value, an array of keys, or data with the key columns. */
export type Keys = Scalar | readonly Key[] | Data;

export type NumberArray =
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array
  | Float32Array
  | Float64Array;

/** A name such as `"timestamp[ns, tz=UTC]"`, or an apache-arrow type. */
export type ColumnType = string | Arrow.DataType;

export type SchemaInput = Readonly<Record<string, ColumnType>> | Arrow.Schema;

export type SortColumn = readonly [column: string, direction: "ascending" | "descending"];

/** Positions, as for `Array.prototype.slice`: a negative one counts from the end. */
export type Window = { start?: number; end?: number } | readonly [start?: number, end?: number];

/** Null lifts a limit. */
export interface Settings {
  /** The newest rows that an append table keeps. */
  keepRows: number | null;
  /** Counted back from the newest value of `timeColumn` or from now, whichever is earlier. */
  keepForMs: number | null;
  timeColumn: string | null;
  /** The newest versions that stay readable. */
  keepVersions: number;
  maxBytes: number | null;
  ringBytes: number;
}

export interface StoreOptions {
  /** A directory. By default `$TICKTABLE_DIR`, else a private one on tmpfs. */
  store?: string;
}

export interface OpenOptions extends StoreOptions {
  /** How long a synchronous write waits for its turn: 1000 by default. */
  writeTimeoutMs?: number;
  readOnly?: boolean;
}

export interface CreateOptions extends Omit<OpenOptions, "readOnly">, Partial<Settings> {
  key?: string | readonly string[];
  orderBy?: string | readonly (string | SortColumn)[];
  /** Opens a table of that name if it matches. */
  existOk?: boolean;
}

export interface OpenAsyncOptions extends OpenOptions, WaitOptions {}

export interface DropOptions extends StoreOptions {
  missingOk?: boolean;
}

export interface WaitOptions {
  /** No limit by default. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface WriteOptions {
  /** With `sequence`: a write at or below the position of this source is skipped. */
  source?: string;
  sequence?: number | bigint;
  /** Fails with `Conflict` if the table is at another version. */
  ifVersion?: number;
}

export interface AsyncWriteOptions extends WriteOptions, WaitOptions {}

export interface WaitForOptions extends WaitOptions {
  /** Of the source. By default its newest. */
  version?: number;
}

export interface SelectOptions {
  columns?: readonly string[];
  rows?: Window;
  /** An inclusive range of a sorted table. Arrays bound several columns; null leaves an end open. */
  between?: readonly [low: Key | null, high: Key | null];
}

export interface SnapshotOptions extends SelectOptions {
  /** A number or a tag. */
  version?: number | string;
}

export interface SubscribeOptions extends SelectOptions {
  /** Merges commits into at most one update an interval. */
  minIntervalMs?: number;
  /** Resumes after a version, with no snapshot. With the table's id, checks that too. */
  since?: number | readonly [id: string, version: number];
  onLag?: "resync" | "error" | "block";
  /** Polls on every turn of the event loop instead of sleeping: the lowest latency, for one core. */
  spin?: boolean;
  /** Closes the subscription, and ends its loop with an `AbortError`. */
  signal?: AbortSignal;
}

/** The keys from `first` to `last` grew by `by`. */
export interface Shift {
  first: bigint;
  last: bigint;
  by: bigint;
}

export interface Stats {
  version: number;
  rows: number;
  /** The memory that the table's file takes. */
  bytes: number;
  ringBytes: number;
  chunks: number;
  readers: ReaderStats[];
}

/** What one process holds of a table. */
export interface ReaderStats {
  pid: number;
  /** The versions that it holds. */
  pins: number[];
  /** For each of its subscriptions, the commits that it is behind. */
  lags: number[];
}
