import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { epochNanoseconds } from "ticktable";
import * as s from "./support.mjs";

const moment = new Date("2026-05-02T03:04:05.678Z");
const longText = "né 🙂 ".repeat(30_000);

const ROUND_TRIPS = [
  ["bool", true, false],
  ["int8", -128, 127],
  ["uint32", 0, 2 ** 32 - 1],
  ["int64", -(2n ** 63n), 2n ** 63n - 1n],
  ["uint64", 0n, 2n ** 64n - 1n],
  ["float32", 0.5, NaN],
  ["float64", -0, 0.1, Infinity],
  ["string", "", "é", "\u0000", "\ufeffmarked at the start", longText],
  ["string_view", "short", "longer than twelve bytes"],
  ["dictionary<values=string, indices=int8, ordered=0>", "a", "b", "a"],
  ["binary", new Uint8Array(), Uint8Array.of(0, 255)],
  ["decimal128(38, 2)", "-0.05", "123456789012345678901234567890123456.70"],
  ["date32[day]", new Date("1969-12-31"), new Date("2026-05-02")],
  ["timestamp[ms]", moment, new Date(-1)],
  ["timestamp[ns, tz=Asia/Tokyo]", moment],
  ["timestamp[s]", 2n ** 62n],
  ["time32[ms]", 1000],
  ["duration[us]", -5n],
  ["month_day_nano_interval", { months: 1, days: -2, nanos: 3n }],
  ["list<item: int64>", [], [1n, null]],
  ["struct<n: int16, at: timestamp[ms]>", { n: 1, at: moment }],
  ["map<int32, decimal128(3, 1)>", new Map([[1, "2.5"]])],
];

for (const [type, ...values] of ROUND_TRIPS) {
  test(`${type} comes back as it went in`, (t) => {
    const table = s.newTable(t, { id: "int32", value: type }, { key: "id", orderBy: "id" });
    const updates = s.follow(t, table);
    const rows = [...values, null].map((value, id) => ({ id, value }));
    table.append(rows);
    assert.deepEqual(s.rowsOf(table), rows);
    assert.deepEqual(updates.tryPoll().added.toArray(), rows);
    assert.deepEqual(table.get(0), rows[0]);
  });
}

test("a value converts when nothing is lost", (t) => {
  const conversions = [
    ["int64", 3, 3n],
    ["int64", 2 ** 60, 2n ** 60n],
    ["int8", 3n, 3],
    ["float64", 3n, 3],
    ["decimal128(5, 2)", 0.1, "0.10"],
    ["decimal128(38, 0)", 10n ** 30n, `1${"0".repeat(30)}`],
    ["timestamp[ms]", 5, new Date(5)],
    ["list<item: float>", Float32Array.of(0.1), [Math.fround(0.1)]],
    ["list<item: uint8>", Uint8Array.of(1), [1]],
    ["map<string, int32>", { a: 1 }, new Map([["a", 1]])],
  ];
  for (const [type, given, expected] of conversions) {
    const table = s.newTable(t, { value: type });
    table.append([{ value: given }]);
    assert.deepEqual(s.valuesOf(table, "value"), [expected], type);
  }
});

test("a Date keeps the nanoseconds that it cannot show", (t) => {
  const table = s.newTable(t, { at: "timestamp[ns]", n: "int32" }, { key: "at", orderBy: "at" });
  const counts = [-1n, 1_777_000_000_123_456_000n, 1_777_000_000_123_456_789n];
  table.append({ at: BigInt64Array.from(counts) });
  const rows = s.rowsOf(table);
  assert.deepEqual(
    rows.map((row) => epochNanoseconds(row.at)),
    counts,
  );
  assert.equal(rows[2].at.getTime(), 1_777_000_000_123);

  table.upsert({ ...rows[2], n: 1 });
  assert.deepEqual(s.valuesOf(table, "n"), [null, null, 1]);
  assert.equal(table.get(rows[2].at).n, 1);
  assert.equal(table.snapshot().toJSON()[2].at, "2026-04-24T03:06:40.123456789Z");

  rows[2].at.setTime(7);
  assert.equal(epochNanoseconds(rows[2].at), 7_000_000n);
});

test("JSON loses nothing", (t) => {
  const row = { id: 2n ** 60n, x: NaN, at: moment, blob: Uint8Array.of(1, 2), xs: [1n], n: 2 };
  const table = s.newTable(t, [row]);
  const expected = [
    { id: "1152921504606846976", x: "NaN", at: moment.toJSON(), blob: "AQI=", xs: ["1"], n: 2 },
  ];
  assert.deepEqual(JSON.parse(JSON.stringify(table.snapshot())), expected);
  const update = JSON.parse(JSON.stringify(s.subscribe(t, table).tryPoll()));
  assert.deepEqual([update.isSnapshot, update.added, update.removed], [true, expected, []]);
});

test("a column may have any name", (t) => {
  const row = JSON.parse('{"__proto__": 1, "constructor": 2, "é 🙂": 3, "length": 4}');
  const table = s.newTable(t, [row]);
  table.append(row);
  assert.deepEqual(s.rowsOf(table), [row, row]);
});

test("rows can be indexed, iterated and inspected, across chunks and replies", (t) => {
  const length = 150_000;
  const snapshot = s.newTable(t, { n: Int32Array.from(s.range(length)) }).snapshot();
  assert.deepEqual(
    Array.from(snapshot, (row) => row.n),
    s.range(length),
  );
  assert.deepEqual([snapshot.at(-1), snapshot.at(length)], [{ n: length - 1 }, undefined]);
  assert.deepEqual(snapshot.column("n"), Int32Array.from(s.range(length)));
  assert.match(inspect(snapshot), /^Snapshot\(150000\) \[ \{ n: 0 \}.* \.\.\.$/);
});
