// Rows as the frames of a publication. The table converts each value, if nothing is lost.

import {
  Binary,
  Bool,
  type Data,
  type DataType,
  Field,
  Float64,
  Int64,
  Message,
  makeBuilder,
  makeData,
  Null,
  RecordBatch,
  Schema,
  Struct,
  Table,
  TimestampMillisecond,
  tableToIPC,
  Uint64,
  Utf8,
} from "apache-arrow";
import { invalid } from "./errors.js";
import type { Frame } from "./exchange.js";
import { editsUpdate } from "./messages.js";

export type InputValue = null | boolean | number | bigint | string | Uint8Array | Date;
export type InputRow = Readonly<Record<string, InputValue>>;

/** A continuation marker and a length come before each message of an IPC stream. */
const PREFIX_BYTES = 8;

const flags = (...names: string[]) => new Map(names.map((name) => [`ticktable:${name}`, "true"]));

/** @internal A schema frame and an update. */
export function editFrames(
  rows: readonly InputRow[],
  kind: "write" | "modify" | "delete",
): Partial<Frame>[] {
  const names = Object.keys(rows[0] ?? {});
  if (names.length === 0) throw invalid("a write needs at least one row, with at least one column");
  const odd = rows.findIndex(
    (row) =>
      Object.keys(row).length !== names.length || !names.every((name) => Object.hasOwn(row, name)),
  );
  if (odd >= 0) throw invalid(`row ${odd} does not have the same columns as row 0`);

  const children = names.map((name) =>
    column(
      name,
      rows.map((row) => row[name]),
    ),
  );
  const fields = children.map(
    ({ type }, at) =>
      new Field(names[at] ?? "", type, true, type instanceof Utf8 ? flags("text") : null),
  );
  if (kind === "delete") {
    fields.push(new Field("ticktable:delete", new Bool(), true, flags("delete")));
    children.push(
      column(
        "",
        rows.map(() => true),
      ),
    );
  }
  const metadata = kind === "modify" ? flags("edits", "existing") : flags("edits");
  const data = makeData({ type: new Struct(fields), length: rows.length, children });
  const stream = tableToIPC(new Table(new RecordBatch(new Schema(fields, metadata), data)));
  const [schema, rest] = nextMessage(stream);
  return [schema, { ...nextMessage(rest)[0], metadata: editsUpdate(rows.length) }];
}

function nextMessage(stream: Uint8Array): [Partial<Frame>, rest: Uint8Array] {
  const bodyAt = PREFIX_BYTES + new DataView(stream.buffer, stream.byteOffset).getInt32(4, true);
  const header = stream.subarray(PREFIX_BYTES, bodyAt);
  const end = bodyAt + Message.decode(header).bodyLength;
  return [{ header, body: stream.subarray(bodyAt, end) }, stream.subarray(end)];
}

function column(name: string, values: unknown[]): Data {
  const type = typeOf(values.filter((value) => value !== null));
  if (typeof type === "string") throw invalid(`column "${name}": ${type}`);
  // A builder that is told which values are null compiles code, which the console's policy forbids.
  const builder = makeBuilder({ type });
  for (const [row, value] of values.entries()) {
    if (value === null) builder.setValid(row, false);
    else
      builder.set(
        row,
        type instanceof Int64 || type instanceof Uint64 ? BigInt(value as number) : value,
      );
  }
  return builder.finish().flush();
}

/** The type that holds all the values exactly, or the reason that there is none. */
function typeOf(values: unknown[]): DataType | string {
  const all = (kind: string) => values.every((value) => typeof value === kind);
  if (values.length === 0) return new Null();
  if (all("number")) return new Float64();
  if (all("boolean")) return new Bool();
  if (all("string")) {
    const isValid = values.every((value) => String(value).isWellFormed());
    return isValid ? new Utf8() : "text holds half of a surrogate pair";
  }
  if (values.every((value) => value instanceof Uint8Array)) return new Binary();
  if (values.every((value) => value instanceof Date && !Number.isNaN(value.getTime()))) {
    return new TimestampMillisecond("UTC");
  }
  if (values.every((value) => typeof value === "bigint" || Number.isSafeInteger(value))) {
    const integers = (values as (bigint | number)[]).map(BigInt);
    if (integers.every((value) => BigInt.asIntN(64, value) === value)) return new Int64();
    if (integers.every((value) => BigInt.asUintN(64, value) === value)) return new Uint64();
    return "a whole number does not fit in 64 bits";
  }
  return "values must be of one kind: boolean, number, bigint, string, Uint8Array or valid Date";
}
