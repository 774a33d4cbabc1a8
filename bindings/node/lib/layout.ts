// Lays typed arrays and apache-arrow data over the buffers of some rows.

import type * as Arrow from "apache-arrow";
import { arrow } from "./arrow.js";
import { type ArrayClass, arrayOn, type Extent, Loan, type Region } from "./loan.js";
import { type Id, native, type Part, type RawLayout } from "./native.js";
import type { NumberArray } from "./types.js";

export const ARRAY_CLASSES: Record<string, ArrayClass<NumberArray>> = {
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float: Float32Array,
  double: Float64Array,
};

interface Span {
  loan: Loan;
  region: Region;
  offset: number;
  bytes: number;
  /** Made for the first array on it. */
  extent?: Extent;
}

/** One Arrow array. Its first span is its validity bitmap. */
interface Node {
  length: number;
  nullCount: number;
  spans: Span[];
  children: Node[];
}

let sharingAllowed = true;

function survey(held: Id, part: Part): RawLayout {
  const layout = native.rowsLayout(held, part, sharingAllowed);
  if (layout !== null) return layout;
  sharingAllowed = false;
  process.emitWarning("This runtime forbids external buffers, so ticktable's arrays are copies.", {
    code: "TICKTABLE_COPIES",
  });
  return survey(held, part);
}

export class Layout {
  readonly #loan: Loan;
  readonly #batches: { length: number; columns: Node[] }[] = [];

  constructor(held: Id, part: Part, columns: number) {
    const raw = survey(held, part);
    const copies = { buffer: raw.copied, base: 0 };
    const loan = new Loan([copies, ...raw.shared]);
    const regions = new Map(raw.shared.map((region) => [region.index, region]));
    const words = new Float64Array(raw.words);
    let at = 0;
    const word = () => words[at++] as number;
    const span = (): Span => {
      const region = regions.get(word()) ?? copies;
      return { loan, region, offset: word() - region.base, bytes: word() };
    };
    const node = (): Node => {
      const [length, nullCount, spans, children] = [word(), word(), word(), word()];
      return { length, nullCount, spans: times(spans, span), children: times(children, node) };
    };
    while (at < words.length) this.#batches.push({ length: word(), columns: times(columns, node) });
    this.#loan = loan;
  }

  /** Takes back the arrays that were handed out, and lets go of the table's memory. */
  close(): void {
    this.#loan.end();
  }

  hasNulls(column: number): boolean {
    return this.#nodes(column).some((node) => node.nullCount > 0);
  }

  chunks(column: number, Class: ArrayClass<NumberArray>): NumberArray[] {
    return this.#nodes(column).map((node) => view(Class, node.spans[1], node.length));
  }

  toArrow(schema: Arrow.Schema): Arrow.Table {
    const { Data, RecordBatch, Struct, Table } = arrow();
    const type = new Struct(schema.fields);
    const batches = this.#batches.map(({ length, columns }) => {
      const data = new Data(type, 0, length, 0, undefined, childData(type, columns));
      return new RecordBatch(schema, data);
    });
    // The constructor compares each batch's schema with the table's, which is most of its time.
    // It returns at once for the same object, but a batch takes a copy.
    for (const batch of batches) Object.assign(batch, { schema });
    return new Table(schema, batches);
  }

  #nodes(column: number): Node[] {
    return this.#batches.map((batch) => batch.columns[column] as Node);
  }
}

function times<T>(count: number, make: () => T): T[] {
  const items: T[] = [];
  while (items.length < count) items.push(make());
  return items;
}

function view<T>(Class: ArrayClass<T>, span: Span | undefined, limit = Infinity): T {
  if (span === undefined || span.bytes === 0) return new Class(0);
  const length = Math.min(limit, Math.floor(span.bytes / Class.BYTES_PER_ELEMENT));
  if (length === 0) return new Class(0);
  // A byte stream takes the memory away from an array that it is given.
  if (!span.extent?.region.buffer.byteLength) {
    span.extent = span.loan.extent(span.region, span.offset, length * Class.BYTES_PER_ELEMENT);
  }
  return arrayOn(Class, span.extent);
}

function childData(type: Arrow.DataType, nodes: Node[]): Arrow.Data[] {
  return type.children.map((field, index) => toData(field.type, nodes[index] as Node));
}

function toData(type: Arrow.DataType, node: Node): Arrow.Data {
  const { Data, Type, Vector } = arrow();
  const { length, nullCount, spans } = node;
  const [validity, first, second] = spans;
  const nulls = view(Uint8Array, validity);
  const values = (span?: Span) => view(type.ArrayType, span);
  const offsets = () => view<NumberArray>(type.OffsetArrayType, first, length + 1);
  const children = () => childData(type, node.children);
  // apache-arrow's order is offsets, values, validity, type ids.
  const make = (buffers: unknown[], ...rest: [Arrow.Data[]?, Arrow.Vector?, Uint8Array[]?]) =>
    new Data(type, 0, length, nullCount, buffers as unknown as Arrow.Data["buffers"], ...rest);

  switch (type.typeId) {
    case Type.Null:
      return new Data(type, 0, length, length);
    case Type.Utf8:
    case Type.LargeUtf8:
    case Type.Binary:
    case Type.LargeBinary:
      return make([offsets(), values(second), nulls]);
    case Type.Utf8View:
    case Type.BinaryView: {
      const heaps = spans.slice(2).map((span) => view(Uint8Array, span));
      return make([undefined, values(first), nulls], [], undefined, heaps);
    }
    case Type.List:
    case Type.LargeList:
    case Type.Map:
      return make([offsets(), undefined, nulls], children());
    case Type.Struct:
    case Type.FixedSizeList:
      return make([undefined, undefined, nulls], children());
    case Type.Union: {
      const places = second && view(Int32Array, second);
      return make([places, undefined, undefined, view(Int8Array, first)], children());
    }
    case Type.Dictionary: {
      const { dictionary, indices } = type as Arrow.Dictionary;
      const words = new Vector([toData(dictionary, node.children[0] as Node)]);
      return make([undefined, view<unknown>(indices.ArrayType, first), nulls], [], words);
    }
    default:
      return make([undefined, values(first), nulls]);
  }
}
