// Data and schemas that come from apache-arrow.
//
// `import` and `require` each give their own copy of that package, and neither copy knows the
// other's types. So input may come from any copy, and output is made with the caller's.

import type * as Arrow from "apache-arrow";
import * as check from "./check.js";
import { invalid } from "./errors.js";
import { bytesOf } from "./loan.js";
import { type ArraySource, native, type Payload, type SchemaSource } from "./native.js";

let loaded: typeof Arrow | undefined;

export function arrow(): typeof Arrow {
  loaded ??= require("apache-arrow") as typeof Arrow;
  return loaded;
}

export function useArrow(copy: typeof Arrow): void {
  loaded = copy;
}

/** Recognises a class of apache-arrow by its brand, from any copy of the package. */
function branded<T>(name: string): (value: unknown) => value is T {
  const brand = Symbol.for(`apache-arrow/${name}`);
  return (value): value is T => (value as Record<symbol, unknown> | null)?.[brand] === true;
}

export const isSchema = branded<Arrow.Schema>("Schema");
export const isType = branded<Arrow.DataType>("DataType");
export const isVector = branded<Arrow.Vector>("Vector");
const isTable = branded<Arrow.Table>("Table");
const isBatch = branded<Arrow.RecordBatch>("RecordBatch");

export function isArrowData(value: unknown): value is Arrow.Table | Arrow.RecordBatch {
  return isTable(value) || isBatch(value);
}

const encodedSchemas = new WeakMap<Arrow.Schema, SchemaSource>();

export function schemaSource(schema: Arrow.Schema): SchemaSource {
  let source = encodedSchemas.get(schema);
  if (source === undefined) {
    const { Schema, Table, tableToIPC } = arrow();
    const own = new Schema(schema.fields.map(ownField), schema.metadata);
    source = { ipc: tableToIPC(new Table(own), "stream"), columns: [] };
    encodedSchemas.set(schema, source);
  }
  return source;
}

function ownField({ name, type, nullable, metadata }: Arrow.Field): Arrow.Field {
  return new (arrow().Field)(name, ownType(type), nullable, metadata);
}

/** As much of a type as our copy needs to write it. */
function ownType(type: Arrow.DataType): Arrow.DataType {
  const { DataType, Dictionary } = arrow();
  if (DataType.isDictionary(type)) {
    const indices = ownType(type.indices) as Arrow.Int32;
    return new Dictionary(ownType(type.dictionary), indices, null, type.isOrdered);
  }
  const own = Object.assign(Object.create(DataType.prototype), type);
  return Object.assign(own, { children: type.children?.map(ownField) });
}

export function typeName(type: unknown, what: string): string {
  if (!isType(type)) return check.text(type, what);
  const { Field, Schema } = arrow();
  return native.firstType(schemaSource(new Schema([new Field("column", type, true)])));
}

export function arrowPayload(data: Arrow.Table | Arrow.RecordBatch): Payload {
  const batches = isTable(data) ? data.batches : [data];
  return {
    schema: schemaSource(data.schema),
    batches: batches.map((batch) => arraySource(batch.data, 0)),
  };
}

/** Hands over the buffers as they are: apache-arrow's IPC writer would copy them twice more. */
function arraySource(data: Arrow.Data, depth: number): ArraySource {
  if (depth > 64) throw invalid("the Arrow data is nested too deeply");
  const { DataType } = arrow();
  const { type } = data;
  const hasBitmap = !DataType.isNull(type) && !DataType.isUnion(type) && data.nullCount > 0;
  const children = data.dictionary?.data ?? data.children;
  const buffers = [data.typeIds, data.valueOffsets, data.values].filter(Boolean);
  return {
    length: check.count(data.length, "the length of Arrow data"),
    firstBit: data.offset,
    validity: hasBitmap ? bytesOf(data.nullBitmap) : undefined,
    buffers: [...buffers, ...data.variadicBuffers].map(bytesOf),
    children: children.map((child) => arraySource(child, depth + 1)),
  };
}
