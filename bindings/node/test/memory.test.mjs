import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { closeSync, openSync, readdirSync, readSync } from "node:fs";
import { test } from "node:test";
import { drop, open } from "ticktable";
import * as s from "./support.mjs";

function newPrices(t, length = 100_000) {
  const id = Int32Array.from(s.range(length));
  return s.newTable(t, { id, price: Float64Array.from(id) }, { key: "id" });
}

function sum(chunks) {
  return chunks.reduce((total, chunk) => chunk.reduce((a, b) => a + b, total), 0);
}

const sumBelow = (end) => (end * (end - 1)) / 2;

function churn(prices) {
  const id = Int32Array.from(s.range(prices.length));
  for (const price of [-3, -2, -1]) {
    prices.upsert({ id, price: new Float64Array(id.length).fill(price) });
  }
}

/** JavaScript has no addresses, so this marks the array and looks for the mark in the mappings. */
function liesInMappingOf(path, array) {
  const mark = randomBytes(16);
  new Uint8Array(array.buffer, array.byteOffset).set(mark);
  const memory = openSync("/proc/self/mem", "r");
  try {
    return s.mappingsOf(path).some(({ start, end, mode }) => {
      if (mode !== "rw-p") return false;
      const mapped = Buffer.alloc(end - start);
      return mapped.subarray(0, readSync(memory, mapped, 0, mapped.length, start)).includes(mark);
    });
  } finally {
    closeSync(memory);
  }
}

test("a snapshot's buffers lie inside a mapping of the table's file", (t) => {
  const rows = s.range(70_000, (n) => ({ n, name: n % 3 ? `name ${n}` : null, odd: n % 2 === 1 }));
  const table = s.newTable(t, rows);
  const snapshot = table.snapshot();
  const columns = snapshot.toArrow().batches.flatMap((batch) => batch.data.children);
  const buffers = columns.flatMap((data) => data.buffers).filter((it) => it?.byteLength >= 16);
  const arrays = [...buffers, ...snapshot.chunks("n")];
  assert.ok(arrays.length >= 6);
  for (const array of arrays) assert.ok(liesInMappingOf(table.path, array));
  assert.ok(!liesInMappingOf(table.path, snapshot.column("n")));
});

test("summing a snapshot of 10M rows adds under 1% of its size to private memory", async (t) => {
  const table = s.newTable(t, { a: "float64", b: "float64", c: "float64", d: "float64" });
  const x = Float64Array.from(s.range(100_000));
  for (let batch = 0; batch < 100; batch++) table.append({ a: x, b: x, c: x, d: x });

  const measure = async (tt) => {
    const { readFileSync } = await import("node:fs");
    const privateBytes = () => {
      globalThis.gc();
      return 1024 * readFileSync("/proc/self/status", "utf8").match(/RssAnon:\s+(\d+)/)[1];
    };
    const total = (snapshot) => {
      let sum = 0;
      for (const batch of snapshot.toArrow().batches) {
        for (const { values } of batch.data.children) {
          for (let index = 0; index < values.length; index++) sum += values[index];
        }
      }
      return sum;
    };
    // Loading apache-arrow and compiling the loop take memory that is not the snapshot's.
    const small = tt.create("small", { x: new Float64Array(200_000).fill(0.5) });
    for (let round = 0; round < 20; round++) total(small.snapshot());
    const before = privateBytes();
    const snapshot = tt.open("t").snapshot();
    const sum = total(snapshot);
    return { sum, added: privateBytes() - before, rows: snapshot.length };
  };
  const { sum, added, rows } = await s.inProcess(table.store, measure, null, [
    "--expose-gc",
    "--max-semi-space-size=1",
  ]);
  t.diagnostic(`private memory grew by ${added} bytes`);
  assert.deepEqual([rows, sum], [1e7, 400 * sumBelow(100_000)]);
  assert.ok(added < 0.01 * rows * 32);
});

test("large snapshots that are closed in time cause no full collection", async (t) => {
  const table = s.newTable(t, { x: new Float64Array(12_000_000) });
  const count = async (tt) => {
    const { GCProfiler } = await import("node:v8");
    const fullCollections = async (finish) => {
      const profiler = new GCProfiler();
      profiler.start();
      for (let round = 0; round < 30; round++) {
        const snapshot = tt.open("t").snapshot();
        snapshot.chunks("x");
        finish(snapshot);
        await new Promise(setImmediate);
      }
      return profiler.stop().statistics.filter((it) => it.gcType === "MarkSweepCompact").length;
    };
    return [await fullCollections((it) => it.close()), await fullCollections(() => {})];
  };
  const [closed, forgotten] = await s.inProcess(table.store, count);
  assert.ok(closed <= 1 && forgotten > 3, `${closed} if closed, ${forgotten} if forgotten`);
});

test("a write into an array reaches nobody else, now or later", async (t) => {
  const prices = newPrices(t);
  const [scribbled, sibling] = [prices.snapshot(), prices.snapshot()];
  for (const chunk of scribbled.chunks("price")) chunk.fill(7).sort();
  assert.equal(sum(scribbled.chunks("price")), 7 * prices.length);
  assert.deepEqual(scribbled.at(5), sibling.at(5));
  assert.equal(sum(sibling.chunks("price")), sumBelow(prices.length));
  assert.equal(await s.inProcess(prices.store, (tt) => tt.open("t").get(5).price), 5);
  scribbled.close();
  sibling.close();
  for (let round = 0; round < 3; round++) {
    churn(prices);
    const later = prices.snapshot();
    assert.equal(sum(later.chunks("price")), -prices.length);
    for (const chunk of later.chunks("price")) chunk.fill(7);
    later.close();
  }
});

test("close empties the arrays and frees the pin and the mapping at once", (t) => {
  const prices = newPrices(t);
  const snapshot = prices.snapshot();
  const mappings = s.mappingsOf(prices.path).length;
  const [chunk] = snapshot.chunks("price");
  const { values } = snapshot.toArrow().getChild("id").data[0];
  const copy = snapshot.column("price");
  assert.ok(s.mappingsOf(prices.path).length > mappings);
  snapshot.close();
  assert.deepEqual([chunk.length, chunk[0], values.length], [0, undefined, 0]);
  assert.deepEqual([s.pinsOf(prices), s.mappingsOf(prices.path).length], [[], mappings]);
  assert.equal(sum([copy]), sumBelow(prices.length));

  const updates = s.follow(t, prices);
  prices.upsert({ id: 1, price: 2 });
  const update = updates.tryPoll();
  const [small] = update.modified.chunks("price");
  update.close();
  assert.equal(small.length, 0);
});

test("a large append reaches a subscriber with no copy", (t) => {
  const log = s.newTable(t, { x: "float64" });
  const updates = s.follow(t, log);
  log.append({ x: Float64Array.from(s.range(200_000)) });
  const chunks = updates.tryPoll().added.chunks("x");
  assert.equal(sum(chunks), sumBelow(200_000));
  assert.ok(chunks.every((chunk) => liesInMappingOf(log.path, chunk)));
});

test("a kept column outlives its snapshot, its handle, churn and the table's drop", async (t) => {
  const prices = newPrices(t);
  const { store, length } = prices;
  const chunks = open("t", { store }).snapshot().chunks("price");
  await s.collectGarbage();
  churn(prices);
  prices.close();
  drop("t", { store });
  await s.collectGarbage();
  assert.equal(sum(chunks), sumBelow(length));
});

test("objects may be collected in any order, and then all is freed", async (t) => {
  const prices = newPrices(t, 1000);
  const orders = ["tsuca", "acust", "sctau", "uatsc", "cstua"];
  const gather = () => {
    const table = open("t", { store: prices.store });
    const subscription = table.subscribe();
    const [snapshot, update] = [table.snapshot(), subscription.tryPoll()];
    subscription.close();
    const [c, a] = [snapshot.chunks("id"), update.added.toArrow()];
    return { t: table, s: snapshot, u: update.added, c, a };
  };
  const read = (kept) => [
    kept.t && sum([kept.t.snapshot().column("id")]),
    kept.s && sum(kept.s.chunks("id")),
    kept.u && sum([kept.u.toArray().map((row) => row.id)]),
    kept.c && sum(kept.c),
    kept.a && sum([kept.a.getChild("id").toArray()]),
  ];
  for (const order of orders) {
    const kept = gather();
    for (const name of order) {
      delete kept[name];
      await s.collectGarbage();
      churn(prices);
      for (const total of read(kept).filter((it) => it !== undefined)) {
        assert.equal(total, sumBelow(1000));
      }
    }
    await s.eventually(() => s.pinsOf(prices).length === 0);
  }
  await s.eventually(() => s.mappingsOf(prices.path).every(({ mode }) => mode !== "rw-p"));
});

test("snapshots that are never closed do not use up the table's pins", async (t) => {
  const log = s.newTable(t, { n: "int32" }, { keepRows: 1 });
  for (let n = 0; n < 20_000; n++) {
    await log.appendAsync({ n });
    assert.equal(log.snapshot().version, n + 1);
  }
});

test("1M snapshots can be taken and closed in one synchronous loop", async (t) => {
  const { store } = newPrices(t, 1000);
  const loop = (tt) => {
    const prices = tt.open("t");
    const round = (count) => {
      for (let n = 0; n < count; n++) {
        if (n % 10 === 0) prices.upsert({ id: 0, price: n });
        const snapshot = prices.snapshot();
        if (n % 100 === 0 && snapshot.chunks("price")[0][0] !== n) throw new Error(`wrong at ${n}`);
        snapshot.close();
      }
      return process.memoryUsage.rss();
    };
    const before = round(100_000);
    return { grown: round(1_000_000) - before, readers: prices.stats().readers };
  };
  const { grown, readers } = await s.inProcess(store, loop, null, ["--max-semi-space-size=1"]);
  t.diagnostic(`resident memory grew by ${grown} bytes`);
  assert.ok(grown < 48 << 20);
  assert.deepEqual(
    readers.flatMap((reader) => reader.pins),
    [],
  );
});

test("opening and closing 10,000 times leaves descriptors and mappings flat", (t) => {
  const prices = newPrices(t, 10);
  const usage = () => [readdirSync("/proc/self/fd").length, s.mappingsOf(prices.path).length];
  const cycle = () => {
    const table = open("t", { store: prices.store });
    table.subscribe().close();
    table.close();
  };
  cycle();
  const before = usage();
  for (let round = 0; round < 10_000; round++) cycle();
  assert.deepEqual(usage(), before);
});

test("where external buffers are forbidden, arrays are copies and a warning says so", async (t) => {
  const { store, length } = newPrices(t);
  const asElectron = async () => {
    const { createRequire } = await import("node:module");
    const require = createRequire(`${process.cwd()}/`);
    // Node cannot be made to refuse, so this gives the answer that the library gives for a refusal.
    const { native } = require("./bindings/node/dist/native.js");
    const { rowsLayout } = native;
    native.rowsLayout = (held, part, shared) => (shared ? null : rowsLayout(held, part, shared));
    const warned = new Promise((resolve) => process.once("warning", resolve));
    const prices = require("ticktable").open("t").snapshot().column("price");
    return [(await warned).code, prices.reduce((a, b) => a + b)];
  };
  const outcome = await s.inProcess(store, asElectron, null, ["--no-warnings"]);
  assert.deepEqual(outcome, ["TICKTABLE_COPIES", sumBelow(length)]);
});

test("buffers that outlast their snapshots are collected before the pins run out", async (t) => {
  const table = s.newTable(t, { id: "int32", n: "int32" }, { key: "id" });
  const recent = [];
  for (let n = 0; n < 9000; n++) {
    table.upsert({ id: 1, n });
    const snapshot = table.snapshot();
    recent[n % 500] = snapshot.chunks("n")[0].buffer;
    await new Promise(setImmediate);
    snapshot.close();
  }
  assert.equal(new Int32Array(recent[0])[0], 8500);
});
