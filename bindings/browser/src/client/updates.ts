// Frames as whole updates.

import { Message, type Schema } from "apache-arrow";
import { VectorLoader } from "apache-arrow/visitor/vectorloader";
import { malformed } from "./errors.js";
import type { Frame } from "./exchange.js";
import { decodeUpdate, type UpdateMetadata } from "./messages.js";
import { hasColumn, sizeOf } from "./row-set.js";
import { type Value, valuesOf } from "./values.js";

export interface WireUpdate extends UpdateMetadata {
  /** For each subscribed column, its added values and then its modified ones. */
  values: (Value[] | undefined)[];
}

export function readSchema({ header }: Frame): Schema {
  const message = Message.decode(header);
  if (!message.isSchema()) throw malformed("a stream must start with a schema");
  return message.header();
}

/** Columns are loaded one by one, as those of a batch of modifies differ in length. */
export function readColumns(schema: Schema, { header, body }: Frame): Value[][] {
  const message = Message.decode(header);
  if (!message.isRecordBatch()) throw malformed("a record batch was expected");
  const { nodes, buffers, variadicBufferCounts } = message.header();
  if (buffers.some(({ offset, length }) => offset + length > body.length)) {
    throw malformed("a record batch is cut short");
  }
  return new VectorLoader(body, nodes, buffers, new Map(), message.version, variadicBufferCounts)
    .visitMany(schema.fields)
    .map(valuesOf);
}

/** Joins the batches of an update. Nothing marks the last one, so it counts rows. */
export class UpdateAssembler {
  #columns: Uint8Array | undefined;
  #open: { update: UpdateMetadata; batches: Value[][][]; missing: number[] } | undefined;

  push(metadata: Uint8Array, columns: Value[][]): WireUpdate | undefined {
    if (metadata.length > 0) this.#begin(decodeUpdate(metadata), columns.length);
    const open = this.#open;
    if (!open) throw malformed("a record batch belongs to no update");
    open.batches.push(columns);
    open.missing = open.missing.map((count, column) =>
      this.#has(column) ? count - (columns[column]?.length ?? 0) : 0,
    );
    if (open.missing.some((count) => count < 0)) throw malformed("an update has too many rows");
    if (open.missing.some((count) => count > 0)) return undefined;
    this.#open = undefined;
    const values = columns.map((_, column) =>
      this.#has(column) ? open.batches.flatMap((batch) => batch[column] ?? []) : undefined,
    );
    return { ...open.update, values };
  }

  #begin(update: UpdateMetadata, columns: number): void {
    if (this.#open) throw malformed("an update is cut short");
    this.#columns = update.columns ?? this.#columns;
    const added = sizeOf(update.included);
    const missing = Array.from(
      { length: columns },
      (_, column) => added + sizeOf(update.modified[column] ?? []),
    );
    this.#open = { update, batches: [], missing };
  }

  #has(column: number): boolean {
    return !this.#columns || hasColumn(this.#columns, column);
  }
}
