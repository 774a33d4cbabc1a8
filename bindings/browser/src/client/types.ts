import type { Field, Schema } from "apache-arrow";
import type { TicktableError } from "./errors.js";
import type { Row } from "./values.js";

/** Column names, or a test that is put to each column, again after a schema change. */
export type Columns = readonly string[] | ((field: Field, index: number) => boolean);

/** Positions as in `Array.slice`: `[0, 50]` are the first 50 rows, and `[-50]` the last. */
export type Rows = readonly [start: number, end?: number];

export interface Selection {
  columns?: Columns | undefined;
  rows?: Rows | undefined;
}

export interface Snapshot {
  /** Of the whole table, whichever columns were chosen. */
  readonly schema: Schema;
  readonly version: bigint;
  readonly tableRows: number;
  /** The position of `rows[0]` in the table. */
  readonly first: number;
  readonly rows: readonly Row[];
}

/** What is in view after a change, and the change. The next update reuses the array `rows`. */
export interface Update extends Snapshot {
  /** Start afresh, from `added`. True of the first update, and after a reconnect. */
  readonly isSnapshot: boolean;
  readonly removed: readonly Row[];
  readonly added: readonly Row[];
  readonly modified: readonly Row[];
}

export interface SubscribeOptions extends Selection {
  /** The server merges commits into at most one update in this time. 50 by default. */
  minIntervalMs?: number;
  onUpdate(update: Update): void;
  /** The rows are out of date until the next update. Called after each failed attempt too. */
  onDisconnect?(error: TicktableError): void;
  /** The subscription has ended for good. Without this, the error is thrown as an uncaught one. */
  onError?(error: TicktableError): void;
}

export interface TableInfo {
  readonly name: string;
  /** Differs when the name is created again. */
  readonly id: string;
  readonly version: bigint;
  readonly rows: number;
  readonly key: readonly string[];
  readonly orderBy: readonly { name: string; descending: boolean }[];
  readonly columns: readonly { name: string; type: string }[];
}

export interface Listing {
  readonly readOnly: boolean;
  readonly tables: readonly TableInfo[];
}
