import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { inspect } from "node:util";
import * as arrow from "apache-arrow";
import * as ticktable from "ticktable";
import * as s from "./support.mjs";

const { create, open, tables, TicktableError } = ticktable;

const cycle = [];
cycle.push(cycle);

test("bad data is refused with its cause, and commits nothing", (t) => {
  const schema = { ...s.QUOTES, at: "timestamp[ns]", price: "decimal128(4, 2)" };
  const quotes = s.newTable(t, schema, { key: "symbol" });
  const badRows = [
    [{ symbol: "B", bid: "1" }, /bid/],
    [{ symbol: "B", size: 1.5 }, /size/],
    [{ symbol: "B", size: 2n ** 63n }, /size/],
    [{ symbol: "B", size: 10n ** 99n }, /size/],
    [{ symbol: "B", bid: 2n ** 53n + 1n }, /bid/],
    [{ symbol: "B", ask: 1 }, /ask/],
    [{ symbol: null }, /symbol/],
    [{ bid: 1 }, /symbol/],
    [{ symbol: "\ud800" }, /symbol.*surrogate/],
    [{ symbol: "B", at: Date.now() }, /at.*unit/],
    [{ symbol: "B", at: new Date(NaN) }, /at.*invalid Date/],
    [{ symbol: "B", price: "1.234" }, /price/],
    [{ symbol: "B", price: "1e2" }, /price/],
    [{ symbol: "B", bid: () => 1 }, /bid/],
    [{ symbol: "B", bid: new Set() }, /bid/],
    [{ symbol: "B", bid: cycle }, /bid.*holds itself/],
    [{}, /row/],
    [null, /row/],
    [["B", 1], /row/],
  ];
  for (const [row, cause] of badRows) {
    const write = () => quotes.upsert([{ symbol: "A" }, row]);
    assert.throws(write, s.coded("InvalidData", cause), inspect(row));
  }
  const uneven = { symbol: ["A", "B"], bid: Float64Array.of(1) };
  assert.throws(() => quotes.upsert(uneven), s.coded("InvalidData", /bid.*1.*symbol.*2/));
  const twice = [{ symbol: "A" }, { symbol: "A" }];
  assert.throws(() => quotes.append(twice), TicktableError);
  assert.deepEqual([quotes.version, quotes.length], [0, 0]);
});

test("Arrow data whose buffers contradict it is refused", (t) => {
  const { makeData, Utf8, Int32, Int8, Dictionary, vectorFromArray } = arrow;
  const words = vectorFromArray(["a"], new Utf8());
  const columns = [
    makeData({ type: new Int32(), length: 9, data: Int32Array.of(1) }),
    makeData({ type: new Utf8(), valueOffsets: Int32Array.of(0, 99), data: Uint8Array.of(65) }),
    makeData({ type: new Utf8(), valueOffsets: Int32Array.of(0, 1), data: Uint8Array.of(255) }),
    makeData({ type: new Dictionary(new Utf8(), new Int8()), data: [5], dictionary: words }),
  ];
  for (const x of columns) {
    const table = s.newTable(t, { x: x.type });
    assert.throws(() => table.append(new arrow.RecordBatch({ x })), s.coded("InvalidData", /"x"/));
    assert.equal(table.version, 0);
  }
});

test("a bad definition makes no table", (t) => {
  const store = s.newStore(t);
  const definitions = [
    ["a/b", s.QUOTES, {}, /a\/b/],
    ["t", { id: "integer64" }, {}, /id.*integer64/],
    ["t", s.QUOTES, { key: "nope" }, /nope/],
    ["t", s.QUOTES, { keys: "symbol" }, /no option "keys"/],
    ["t", s.QUOTES, { orderBy: [["bid", "down"]] }, /down/],
    ["t", s.QUOTES, { keepRows: -1 }, /keepRows/],
    ["t", [{ id: 1 }, { id: "x" }], {}, /id/],
    ["t", [{ id: 1 }, { id: null }], { key: "id" }, /id/],
    ["t", 5, {}, /schema/],
  ];
  for (const [name, schema, options, cause] of definitions) {
    assert.throws(() => create(name, schema, { store, ...options }), s.coded("InvalidData", cause));
  }
  assert.deepEqual(tables({ store }), []);
});

test("what is not a table does not open", (t) => {
  const store = s.newStore(t);
  assert.throws(() => open("missing", { store }), s.coded("NotFound", /missing/));
  writeFileSync(join(store, "junk.tick"), "junk".repeat(100_000));
  assert.throws(() => open("junk", { store }), s.coded("Corrupt", /junk/));
});

test("a refused change leaves the table as it was", (t) => {
  const rows = [
    { id: 1n, x: 0.5 },
    { id: 2n, x: null },
  ];
  const table = s.newTable(t, rows, { key: "id", orderBy: "id" });
  assert.throws(() => table.castColumn("x", "int32"), s.coded("InvalidData", /0\.5/));
  assert.throws(() => table.dropColumn("id"), s.coded("InvalidData", /id/));
  assert.throws(() => table.shift(1, 1, 5), s.coded("InvalidData"));
  assert.throws(() => table.upsert(rows, { source: "feed" }), s.coded("InvalidData", /together/));
  assert.throws(() => table.upsert(rows, { source: "feed", sequence: -1 }), /sequence/);
  assert.throws(() => table.snapshot({ rows: 5 }), s.coded("InvalidData", /\[start, end\]/));
  const reader = open("t", { store: table.store, readOnly: true });
  assert.throws(() => reader.delete(1), TicktableError);
  assert.deepEqual([table.version, s.rowsOf(reader)], [0, rows]);
});

test("a typed array is refused where it would misreport a column", (t) => {
  const snapshot = s.newTable(t, { x: [1, null], name: ["a", "b"] }).snapshot();
  assert.throws(() => snapshot.chunks("x"), s.coded("InvalidData", /nulls/));
  assert.throws(() => snapshot.column("name"), s.coded("InvalidData", /string/));
  assert.throws(() => snapshot.chunks("y"), s.coded("InvalidData", /no column/));
});

test("what is closed says so", async (t) => {
  const quotes = s.newQuotes(t);
  let ended;
  quotes.transaction((tx) => {
    ended = tx;
  });
  const [snapshot, subscription] = [quotes.snapshot(), quotes.subscribe()];
  const update = subscription.tryPoll();
  for (const object of [snapshot, update, subscription, quotes]) {
    object[Symbol.dispose]();
    object.close();
  }
  const uses = [
    () => ended.upsert({ symbol: "A" }),
    () => snapshot.toArray(),
    () => snapshot.toArrow(),
    () => update.added.chunks("bid"),
    () => update.shifts,
    () => subscription.tryPoll(),
    () => subscription.setRows([0, 1]),
    () => quotes.get("A"),
    () => quotes.upsert({ symbol: "A" }),
  ];
  for (const use of uses) assert.throws(use, s.coded("Closed"), String(use));
  await assert.rejects(subscription.poll(), s.coded("Closed"));
  await assert.rejects(quotes.upsertAsync({ symbol: "A" }), s.coded("Closed"));
});

test("a getter may write to, read or close the table that is reading it", (t) => {
  const quotes = s.newQuotes(t);
  const meddling = (symbol, meddle) => ({
    symbol,
    get bid() {
      meddle();
      return 1;
    },
  });
  quotes.upsert([{ symbol: "A" }, meddling("B", () => quotes.upsert({ symbol: "C" }))]);
  quotes.transaction((tx) => tx.upsert([meddling("D", () => tx.delete(quotes.get("A")))]));
  const closing = [meddling("E", () => quotes.close())];
  assert.throws(() => quotes.upsert(closing), s.coded("Closed"));
  assert.deepEqual(s.valuesOf(open("t", { store: quotes.store }), "symbol"), ["B", "C", "D"]);
});

test("no argument to any method gives anything but a result or a coded error", async (t) => {
  const odd = [undefined, null, -1, 1.5, NaN, 2 ** 64, -(2n ** 200n), "", "\0", Symbol.iterator];
  odd.push({}, [], [[]], [null], cycle, new Date(NaN), new Map(), new DataView(new ArrayBuffer()));
  odd.push({ rows: [2 ** 53 - 1, 1 - 2 ** 53] }, { between: [[1, 2, 3], {}] }, { columns: [] });
  const table = s.newTable(t, [{ id: 1n }], { key: "id", orderBy: "id" });
  const tryAll = (object) => {
    const members = Object.getOwnPropertyDescriptors(Object.getPrototypeOf(object));
    const waits = /^(constructor|close|return|next|poll|wait|waitFor)$|Async$/;
    for (const [name, { value: method }] of Object.entries(members)) {
      if (typeof method !== "function" || waits.test(name)) continue;
      for (const [a, b] of odd.flatMap((a) => odd.map((b) => [a, b]))) {
        try {
          method.call(object, a, b, a)?.close?.();
        } catch (error) {
          const clear = error instanceof TicktableError && error.code !== "Internal";
          assert.ok(clear, `${name}(${inspect(a)}, ${inspect(b)}): ${error.stack}`);
        }
      }
    }
  };
  tryAll(table);
  tryAll(s.subscribe(t, table));
  tryAll(s.subscribe(t, table).tryPoll().added);
  const thenGiveUp = (tx) => {
    tryAll(tx);
    throw new RangeError("enough");
  };
  await assert.rejects(table.transactionAsync(thenGiveUp), RangeError);
});
