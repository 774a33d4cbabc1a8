// Sorts the caller's data into encoded rows or Arrow batches.

import { types } from "node:util";
import type * as Arrow from "apache-arrow";
import { arrow, arrowPayload, isArrowData, isVector } from "./arrow.js";
import { wrong } from "./check.js";
import { Encoder } from "./encode.js";
import { invalid } from "./errors.js";
import { bytesOf } from "./loan.js";
import { type ColumnInfo, Operation, type Payload, type SchemaSource } from "./native.js";
import { Rows } from "./rows.js";

type Fields = Record<string, unknown>;
type Column = unknown[] | NodeJS.TypedArray | Arrow.Vector;

const ELEMENT_TYPES: Record<string, string> = {
  Int8Array: "int8",
  Int16Array: "int16",
  Int32Array: "int32",
  BigInt64Array: "int64",
  Uint8Array: "uint8",
  Uint8ClampedArray: "uint8",
  Uint16Array: "uint16",
  Uint32Array: "uint32",
  BigUint64Array: "uint64",
  Float16Array: "float16",
  Float32Array: "float32",
  Float64Array: "float64",
};

/** The columns of the table that data is for. Asked only if the data's form is in doubt. */
export type Target = () => readonly ColumnInfo[];

/** Reads data, or for a delete keys. Rows come in an encoder, which the caller gives back. */
export function gather(data: unknown, operation: Operation, target: Target): Encoder | Payload {
  const deleting = operation === Operation.Delete;
  if (Array.isArray(data)) return encodeEach(data, deleting);
  if (deleting && isKey(data)) {
    const many = types.isTypedArray(data) && !types.isUint8Array(data);
    return encodeEach(many ? data : [data], true);
  }
  if (isArrowData(data)) return arrowPayload(data);
  if (data instanceof Rows) return arrowPayload(data.toArrow());
  const names = columnNames(data);
  const values = names.map((name) => (data as Fields)[name]);
  if (areColumns(names, values, target)) return gatherColumns(names, values);
  const encoder = Encoder.take();
  encoder.startRow(names);
  for (let index = 0; index < names.length; index++) {
    encoder.cell(names[index] as string, values[index]);
  }
  return encoder;
}

/** Reads the data for a new table, with all that is known of its schema. */
export function gatherFirst(data: unknown): Payload {
  const gathered = gather(data, Operation.Append, () => []);
  if (!(gathered instanceof Encoder)) return gathered;
  const rows = gathered.finish();
  const entries = Array.isArray(data) ? [] : Object.entries(data as Fields);
  const isColumns = entries.every(([, values]) => isColumn(values));
  return { schema: declared(isColumns ? entries : []), rows, batches: [] };
}

function declared(columns: [string, unknown][]): SchemaSource {
  const typeOf = (values: unknown) =>
    types.isTypedArray(values) ? ELEMENT_TYPES[values[Symbol.toStringTag]] : undefined;
  return { columns: columns.map(([name, values]) => ({ name, type: typeOf(values) })) };
}

function isKey(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return true;
  return Array.isArray(value) || ArrayBuffer.isView(value) || types.isDate(value);
}

function columnNames(row: unknown): string[] {
  const isObject = typeof row === "object" && row !== null;
  const names = isObject && !Array.isArray(row) && !ArrayBuffer.isView(row) ? Object.keys(row) : [];
  if (names.length === 0) throw wrong("a row", "an object that names a column", row);
  return names;
}

function encodeEach(rows: ArrayLike<unknown>, keysToo: boolean): Encoder {
  const encoder = Encoder.take();
  for (let index = 0, count = rows.length; index < count; index++) {
    const row = rows[index];
    if (keysToo && isKey(row)) {
      encoder.tuple(row);
      continue;
    }
    const names = columnNames(row);
    encoder.startRow(names);
    for (const name of names) encoder.cell(name, (row as Fields)[name]);
  }
  return encoder;
}

function isColumn(value: unknown): value is Column {
  if (typeof value !== "object") return false;
  return Array.isArray(value) || types.isTypedArray(value) || isVector(value);
}

/** An object of arrays holds columns, unless each array could be one value of its column. */
function areColumns(names: string[], values: unknown[], target: Target): boolean {
  if (!values.every((value) => value === undefined || isColumn(value))) return false;
  if (values.every((value) => value === undefined)) return false;
  const depths = new Map(target().map((column) => [column.name, column.depth]));
  return names.some((name, index) => isDeeper(values[index], depths.get(name) ?? 0));
}

function isDeeper(value: unknown, depth: number): boolean {
  if (isVector(value)) return true;
  if (depth === 0) return isColumn(value);
  if (!Array.isArray(value)) return false;
  return value.some((item) => isDeeper(item, depth - 1) || (depth === 2 && types.isMap(item)));
}

function gatherColumns(names: string[], values: unknown[]): Encoder | Payload {
  const entries = names.map((name, index) => [name, values[index]] as [string, Column]);
  const columns = entries.filter(([, column]) => column !== undefined);
  const [firstName, { length }] = columns[0] as [string, Column];
  for (const [name, column] of columns) {
    if (column.length !== length) {
      throw invalid(
        `column "${name}" has ${column.length} values, but "${firstName}" has ${length}`,
      );
    }
  }
  if (columns.some(([, column]) => isVector(column))) return vectorPayload(columns);
  if (columns.some(([, column]) => Array.isArray(column))) return encodeColumns(columns, length);
  const children = columns.map(([, column]) => {
    return { length, firstBit: 0, buffers: [bytesOf(column as NodeJS.TypedArray)], children: [] };
  });
  return { schema: declared(columns), batches: [{ length, firstBit: 0, buffers: [], children }] };
}

function vectorPayload(columns: [string, Column][]): Payload {
  const { makeVector, Table } = arrow();
  const vectors = columns.map(([name, column]) => {
    if (Array.isArray(column)) {
      throw invalid(`column "${name}" must be a Vector or a typed array, as another is a Vector`);
    }
    return [name, isVector(column) ? column : makeVector(column as Int8Array)];
  });
  return arrowPayload(new Table(Object.fromEntries(vectors)));
}

function encodeColumns(columns: [string, Column][], length: number): Encoder {
  const encoder = Encoder.take();
  const names = columns.map(([name]) => name);
  for (let index = 0; index < length; index++) {
    encoder.startRow(names);
    for (const [name, column] of columns) encoder.cell(name, (column as unknown[])[index]);
  }
  return encoder;
}
