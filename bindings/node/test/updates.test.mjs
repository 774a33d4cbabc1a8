import assert from "node:assert/strict";
import { test } from "node:test";
import { drop } from "ticktable";
import * as s from "./support.mjs";

const quote = (symbol, bid) => ({ symbol, bid, size: null });

test("a subscription gives a snapshot, even of nothing, and then each commit", async (t) => {
  const quotes = s.newQuotes(t);
  const updates = s.subscribe(t, quotes);
  const started = Date.now();
  quotes.upsert([quote("A", 1), quote("B", 2)]);
  quotes.replace([quote("B", 3), quote("C", 4)]);

  const first = await updates.poll();
  assert.deepEqual([first.isSnapshot, first.version, first.added.length], [true, 0, 0]);
  const second = await updates.poll();
  const third = await updates.poll();
  assert.equal(await updates.poll(0), null);
  assert.deepEqual(second.added.toArray(), [quote("A", 1), quote("B", 2)]);
  assert.ok(third.committedAt >= started && third.committedAt <= Date.now());
  const { committedAt: _, ...rest } = third.toJSON();
  assert.deepEqual(rest, {
    version: 2,
    tableRows: 2,
    isSnapshot: false,
    removed: [quote("A", 1)],
    expired: [false],
    shifts: [],
    added: [quote("C", 4)],
    modified: [quote("B", 3)],
    previous: [quote("B", 2)],
    modifiedColumns: ["bid"],
    removedAt: [0],
    previousAt: [1],
    addedAt: [1],
    modifiedAt: [0],
  });
  assert.deepEqual(third.modified.toArrow().getChild("symbol").toArray(), ["B"]);
  assert.deepEqual(third.previous.chunks("bid"), [Float64Array.of(2)]);
});

test("an unsorted keyed table has no positions", (t) => {
  const quotes = s.newTable(t, s.QUOTES, { key: "symbol" });
  const updates = s.follow(t, quotes);
  quotes.upsert({ symbol: "A" });
  assert.equal(updates.tryPoll().addedAt, null);
});

test("shifts and expiry are told apart from other changes", (t) => {
  const book = s.newTable(t, { id: [1n, 2n, 9n] }, { key: "id", orderBy: "id" });
  const moves = s.follow(t, book);
  book.shift(1, 2n, -5);
  assert.deepEqual(moves.tryPoll().shifts, [{ first: 1n, last: 2n, by: -5n }]);
  assert.deepEqual(s.valuesOf(book, "id"), [-4n, -3n, 9n]);

  const log = s.newTable(t, { n: [1, 2] }, { keepRows: 2 });
  const tail = s.follow(t, log);
  log.append({ n: 3 });
  const { removed, expired } = tail.tryPoll();
  assert.deepEqual([removed.toArray(), expired], [[{ n: 1 }], [true]]);
});

test("a change to other columns gives no update", (t) => {
  const quotes = s.newQuotes(t);
  quotes.upsert(quote("A", 1));
  const updates = s.follow(t, quotes, { columns: ["symbol", "bid"] });
  quotes.upsert({ symbol: "A", size: 5 });
  assert.equal(updates.tryPoll(), null);
  quotes.upsert({ symbol: "A", bid: 2 });
  assert.deepEqual(updates.tryPoll().modified.toArray(), [{ symbol: "A", bid: 2 }]);
});

test("minIntervalMs merges commits, and delivers them with no further commit", async (t) => {
  const quotes = s.newQuotes(t);
  quotes.upsert(quote("A", 1));
  const updates = s.follow(t, quotes, { minIntervalMs: 50 });
  quotes.upsert([quote("A", 2), quote("B", 0)]);
  quotes.delete("B");
  quotes.upsert(quote("A", 3));
  const { version, added, previous, modified } = await updates.poll();
  assert.deepEqual([version, added.length, previous.at(0).bid, modified.at(0).bid], [4, 0, 1, 3]);
});

test("since resumes with no snapshot, in the table that it names", (t) => {
  const quotes = s.newQuotes(t);
  s.follow(t, quotes);
  for (const symbol of "AB") quotes.upsert({ symbol });
  for (const since of [1, [quotes.id, 1]]) {
    const update = s.subscribe(t, quotes, { since }).tryPoll();
    assert.deepEqual([update.isSnapshot, update.added.at(0).symbol], [false, "B"]);
  }
  const elsewhere = { since: [s.newQuotes(t).id, 1] };
  assert.equal(s.subscribe(t, quotes, elsewhere).tryPoll().isSnapshot, true);
});

test("a lapped subscriber starts afresh, or fails and closes", (t) => {
  const log = s.newTable(t, { n: "int32" }, { ringBytes: 64 << 10 });
  const [lenient, strict] = ["resync", "error"].map((onLag) => s.follow(t, log, { onLag }));
  for (let n = 0; n < 20_000; n++) log.append({ n });
  const update = lenient.tryPoll();
  assert.deepEqual([update.isSnapshot, update.added.length], [true, 20_000]);
  assert.throws(() => strict.tryPoll(), s.coded("Lagged"));
  assert.equal(strict.closed, true);
});

test("a subscriber lives through schema changes made by another process", async (t) => {
  const table = s.newTable(t, [{ id: 1n, a: 2 }], { key: "id" });
  const updates = s.follow(t, table);
  const changes = [
    [["addColumn", "b", "bool"], { id: 1n, a: 2, b: null }],
    [["renameColumn", "a", "c"], { id: 1n, c: 2, b: null }],
    [["castColumn", "c", "int64"], { id: 1n, c: 2n, b: null }],
    [["dropColumn", "b"], { id: 1n, c: 2n }],
  ];
  const seen = [];
  for (const [call] of changes) {
    await s.inProcess(table.store, (tt, [name, ...args]) => tt.open("t")[name](...args), call);
    seen.push(await updates.poll());
  }
  const expected = changes.map(([, row]) => [true, row]);
  assert.deepEqual(
    seen.map((update) => [update.isSnapshot, ...update.added]),
    expected,
  );
});

test("dropping a table ends a waiting loop with an error", async (t) => {
  const quotes = s.newQuotes(t);
  const updates = s.follow(t, quotes);
  setTimeout(() => drop("t", { store: quotes.store }), 20);
  await assert.rejects(updates.next(), s.coded("Dropped"));
  assert.equal(updates.closed, true);
});

test("a replica built from a moving viewport's updates equals a plain model", (t) => {
  const book = s.newTable(t, { id: "int32", price: "int32" }, { key: "id", orderBy: "price" });
  const model = new Map();
  let window = [0, 5];
  let replica = [];
  let seed = 1;
  const random = (below) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  const updates = s.subscribe(t, book, { rows: window });
  for (let step = 0; step < 2000; step++) {
    const row = { id: random(30), price: random(20) };
    if (step % 50 === 49) {
      window = random(2) ? [-1 - random(9)] : [random(9), 9 + random(9)];
      updates.setRows(window);
    } else if (random(3) === 0) {
      book.delete(row.id);
      model.delete(row.id);
    } else {
      book.upsert(row);
      model.set(row.id, row);
    }
    for (let update = updates.tryPoll(); update; update = updates.tryPoll()) {
      const gone = new Set([...update.removedAt, ...update.previousAt]);
      replica = update.isSnapshot ? [] : replica.filter((_, at) => !gone.has(at));
      const places = [...update.addedAt, ...update.modifiedAt];
      const arrivals = [...update.added, ...update.modified].map((it, n) => [places[n], it]);
      for (const [at, it] of arrivals.sort((a, b) => a[0] - b[0])) replica.splice(at, 0, it);
      update.close();
    }
    const sorted = [...model.values()].sort((a, b) => a.price - b.price || a.id - b.id);
    assert.deepEqual(replica, sorted.slice(...window), `step ${step}`);
  }
});
