import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import * as arrow from "apache-arrow";
import * as s from "./support.mjs";

const { DataType, Field, vectorFromArray } = arrow;

function describeField({ name, type, nullable, metadata }) {
  const children = (type.dictionary ?? type).children ?? [];
  return [name, String(type), nullable, new Map(metadata), children.map(describeField)];
}

function plain(value) {
  if (value instanceof arrow.Vector) return valuesOf(value);
  if (value instanceof arrow.StructRow || value instanceof arrow.MapRow)
    return [...value].map(plain);
  return Array.isArray(value) || ArrayBuffer.isView(value) ? Array.from(value, plain) : value;
}

/** apache-arrow rounds timestamps and dates as it reads them, so those are taken raw. */
function valuesOf(vector) {
  if (!DataType.isTimestamp(vector.type) && !DataType.isDate(vector.type)) {
    return s.range(vector.length, (index) => plain(vector.get(index)));
  }
  return vector.data.flatMap((data) =>
    s.range(data.length, (index) => (data.getValid(index) ? data.values[index] : null)),
  );
}

function columnsOf(table) {
  return s.range(table.numCols, (index) => valuesOf(table.getChildAt(index)));
}

/** The data must come out equal: whole, from a slice of the table, and from a slice of the input. */
function assertRoundTrip(t, input) {
  const expected = columnsOf(input);
  const table = s.newTable(t, input);
  const output = table.snapshot().toArrow();
  assert.ok(output instanceof arrow.Table);
  assert.deepEqual(output.schema.fields.map(describeField), input.schema.fields.map(describeField));
  assert.deepEqual(output.schema.metadata, input.schema.metadata);
  assert.deepEqual(columnsOf(output), expected);
  assert.equal(s.rowsOf(table).length, input.numRows);
  if (input.numRows < 5) return;

  const middle = expected.map((values) => values.slice(3, -1));
  assert.deepEqual(columnsOf(table.snapshot({ rows: [3, -1] }).toArrow()), middle);
  table.replace(input.slice(3, -1));
  assert.deepEqual(columnsOf(table.snapshot().toArrow()), middle);
}

test("apache-arrow's own builders go in and come out equal", (t) => {
  const column = (type, make) =>
    vectorFromArray(
      s.range(20, (n) => (n % 7 ? make(n) : null)),
      type,
    );
  const item = new Field("item", new arrow.Int32(), true);
  const input = new arrow.Table({
    flag: column(new arrow.Bool(), (n) => n % 3 === 0),
    id: column(new arrow.Int64(), BigInt),
    text: column(new arrow.Utf8(), String),
    view: column(new arrow.Utf8View(), (n) => "x".repeat(n)),
    word: column(new arrow.Dictionary(new arrow.Utf8(), new arrow.Int16()), (n) => `w${n % 4}`),
    list: column(new arrow.List(item), (n) => s.range(n % 3)),
    record: column(new arrow.Struct([item]), (n) => ({ item: n })),
  });
  assertRoundTrip(t, input.concat(input));
});

test("a snapshot of many chunks can be written as IPC, and into another table", (t) => {
  const table = s.newTable(t, {
    n: "int32",
    word: "dictionary<values=string, indices=int32, ordered=0>",
  });
  const rows = s.range(140_000, (n) => ({ n, word: `w${n >> 12}` }));
  table.append(rows);
  const shared = table.snapshot().toArrow();
  assert.ok(shared.batches.length > 1);
  const words = arrow.tableFromIPC(arrow.tableToIPC(shared)).getChild("word");
  assert.deepEqual(
    [...words],
    rows.map((row) => row.word),
  );
  assert.deepEqual(s.rowsOf(s.newTable(t, shared)), rows);
});

test("data may come from either copy of apache-arrow, and goes out in the caller's", async (t) => {
  const required = createRequire(import.meta.url)("apache-arrow");
  const columns = { word: required.vectorFromArray(["a"]), xs: required.vectorFromArray([[1]]) };
  const table = s.newTable(t, new required.Table(columns));
  table.append(columns);
  assert.deepEqual(s.rowsOf(table), Array(2).fill({ word: "a", xs: [1] }));
  assert.ok(table.schema.fields[0].type instanceof arrow.Dictionary);

  const commonJs = `import { createRequire } from "node:module";
    const require = createRequire(process.cwd() + "/");
    const { tableFromIPC, tableToIPC } = require("apache-arrow");
    const shared = require("ticktable").open("t").snapshot().toArrow();
    console.log(tableFromIPC(tableToIPC(shared)).get(1).word);`;
  assert.equal(await s.runModule(table.store, commonJs), "a");
});

test("a type that apache-arrow lacks is named, and still reads as objects", (t) => {
  const table = s.newTable(t, { xs: "list_view<item: int32>" });
  table.append({ xs: [1] });
  assert.throws(() => table.snapshot().toArrow(), s.coded("InvalidData", /apache-arrow.*toArray/));
  assert.deepEqual(s.rowsOf(table), [{ xs: [1] }]);
});

const gold = join(s.root, "../shared/data/arrow-gold");

if (!existsSync(gold)) test("Arrow's gold streams", { skip: "../shared/data is absent" });

for (const name of existsSync(gold) ? readdirSync(gold) : []) {
  if (!name.endsWith(".stream")) continue;
  test(`${name} goes in and comes out equal`, (t) => {
    let input;
    try {
      input = arrow.tableFromIPC(readFileSync(join(gold, name)));
    } catch (error) {
      return t.skip(`apache-arrow cannot read it: ${error.message}`);
    }
    if (new Set(input.schema.names).size === input.numCols) assertRoundTrip(t, input);
    else assert.throws(() => s.newTable(t, input), s.coded("InvalidData"));
  });
}

test("a snapshot and the parts of an update are data for another table", (t) => {
  const source = s.newTable(t, { id: "int32", name: "string" }, { key: "id" });
  source.upsert({ id: [1, 2], name: ["a", "b"] });
  const copy = s.newTable(t, source.snapshot(), { key: "id", orderBy: "id" });
  assert.deepEqual(copy.types, { id: "int32", name: "string" });

  const subscription = s.subscribe(t, source, { since: source.version });
  source.replace({ id: [2, 3], name: ["B", "c"] });
  source.upsert({ id: 4, name: "d" });
  for (const update of [subscription.tryPoll(), subscription.tryPoll()]) {
    copy.transaction((tx) => {
      tx.delete(update.removed);
      tx.upsert(update.added);
      tx.upsert(update.modified);
      update.close();
    });
  }
  assert.deepEqual(s.valuesOf(copy, "name"), ["B", "c", "d"]);
});
