// Arrow columns as exact JavaScript values. apache-arrow's own getters round timestamps.

import {
  Binary,
  BinaryView,
  type Data,
  DataType,
  type Field,
  LargeBinary,
  type Table,
  Type,
  UnionMode,
  Vector,
} from "apache-arrow";

export type Value =
  | null
  | boolean
  | number
  | bigint
  | string
  | Uint8Array
  | readonly Value[]
  | { readonly [field: string]: Value };

export type Row = Readonly<Record<string, Value>>;

type Reader = (index: number) => Value;

// By default a decoder drops a leading U+FEFF, which would make two keys look like one.
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

const BYTES_OF_TEXT = new Map<Type, DataType>([
  [Type.Utf8, new Binary()],
  [Type.LargeUtf8, new LargeBinary()],
  [Type.Utf8View, new BinaryView()],
]);

/** @internal Every value of a column that was read from a message, and so is not a slice. */
export function valuesOf(data: Data): Value[] {
  const read = reader(data);
  return Array.from({ length: data.length }, (_, index) =>
    data.getValid(index) ? read(index) : null,
  );
}

/** @internal The first `count` rows of named columns. */
export function rowsOf(columns: [name: string, values: Value[]][], count: number): Row[] {
  return Array.from({ length: count }, (_, index) =>
    Object.fromEntries(columns.map(([name, values]) => [name, values[index] ?? null])),
  );
}

/** @internal The rows of a table that was read from a stream. */
export function rowsOfTable(table: Table): Row[] {
  const columns = table.schema.fields.map(({ name }, at): [string, Value[]] => [
    name,
    table.batches.flatMap(({ data }) => (data.children[at] ? valuesOf(data.children[at]) : [])),
  ]);
  return rowsOf(columns, table.numRows);
}

/** @internal `digits` × 10^-`scale`, written out. */
export function decimalText(digits: bigint, scale: number): string {
  if (scale <= 0) return String(digits * 10n ** BigInt(-scale));
  const text = String(digits < 0n ? -digits : digits).padStart(scale + 1, "0");
  return `${digits < 0n ? "-" : ""}${text.slice(0, -scale)}.${text.slice(-scale)}`;
}

function reader(data: Data): Reader {
  const { type, values, stride } = data;
  const bytesType = BYTES_OF_TEXT.get(type.typeId);
  if (bytesType) {
    const bytes = new Vector([data.clone(bytesType)]);
    return (index) => utf8.decode(bytes.get(index));
  }
  if (DataType.isTimestamp(type) || DataType.isDate(type)) return (index) => values[index];
  if (DataType.isInterval(type)) {
    return (index) => intervalOf(values.subarray(index * stride, (index + 1) * stride));
  }
  if (DataType.isDecimal(type)) {
    return (index) =>
      decimalText(integerOf(values.subarray(index * stride, (index + 1) * stride)), type.scale);
  }
  if (data.dictionary) {
    const entries = data.dictionary.data.flatMap(valuesOf);
    return (index) => entries[Number(values[index])] ?? null;
  }
  if (data.children.length > 0) return nestedReader(data);
  const vector = new Vector([data]);
  return (index) => {
    const value = vector.get(index);
    // A view would keep the whole message alive.
    return value instanceof Uint8Array ? value.slice() : value;
  };
}

function nestedReader(data: Data): Reader {
  const { type, stride, valueOffsets, typeIds } = data;
  const children = data.children.map(valuesOf);
  if (DataType.isStruct(type)) {
    const rows = rowsOf(
      type.children.map((field: Field, child) => [field.name, children[child] ?? []]),
      data.length,
    );
    return (index) => rows[index] ?? null;
  }
  if (DataType.isUnion(type)) {
    return (index) => {
      const child = children[type.typeIdToChildIndex[typeIds[index]] ?? -1];
      return child?.[type.mode === UnionMode.Dense ? valueOffsets[index] : index] ?? null;
    };
  }
  const [items = []] = children;
  return DataType.isFixedSizeList(type)
    ? (index) => items.slice(index * stride, (index + 1) * stride)
    : (index) => items.slice(Number(valueOffsets[index]), Number(valueOffsets[index + 1]));
}

/** A signed little-endian integer of any number of 32-bit words. */
function integerOf(words: Uint32Array | Int32Array): bigint {
  const unsigned = [...words].reduceRight((high, word) => (high << 32n) | BigInt(word >>> 0), 0n);
  return BigInt.asIntN(32 * words.length, unsigned);
}

function intervalOf(words: Int32Array): Value {
  const [first = 0, second = 0] = words;
  if (words.length === 1) return { months: first, days: 0, nanoseconds: 0n };
  if (words.length === 2)
    return { months: 0, days: first, nanoseconds: BigInt(second) * 1_000_000n };
  return { months: first, days: second, nanoseconds: integerOf(words.subarray(2)) };
}
