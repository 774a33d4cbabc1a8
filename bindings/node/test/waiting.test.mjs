import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { readdir, readFile } from "node:fs/promises";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { create, open, openAsync } from "ticktable";
import * as s from "./support.mjs";

const ABORTED = { name: "AbortError", code: "ABORT_ERR" };

/** A table whose writers must wait until `reader` reads on or closes. */
function blockedLog(t) {
  const log = s.newTable(t, { n: "int32" }, { ringBytes: 64 << 10, writeTimeoutMs: 10 });
  const reader = s.follow(t, log, { onLag: "block" });
  const fill = () => {
    for (let n = 0; n < 1e6; n++) log.append({ n: 0 });
  };
  assert.throws(fill, s.coded("Timeout"));
  return { log, reader };
}

test("timers and libuv's pool go on while many subscriptions wait", async (t) => {
  const quotes = s.newQuotes(t);
  const waits = s.range(200, () => s.follow(t, quotes).poll());
  const versions = s.range(8, () => quotes.wait(0));
  await sleep(20);
  assert.match(await readFile(new URL(import.meta.url), "utf8"), /libuv/);
  assert.ok((await readdir("/proc/self/task")).length < 100);
  await s.inProcess(quotes.store, (tt) => tt.open("t").upsert({ symbol: "A" }));
  for (const update of await Promise.all(waits)) assert.equal(update.added.at(0).symbol, "A");
  assert.deepEqual(await Promise.all(versions), Array(8).fill(1));
});

test("a loop that never has to wait lets timers run", async (t) => {
  const log = s.newTable(t, { n: "int32" }, { keepRows: 10 });
  const updates = s.subscribe(t, log);
  const steps = [
    () => log.append({ n: 1 }) && updates.next(),
    () => log.appendAsync({ n: 1 }),
    () => log.wait(0),
  ];
  for (const step of steps) {
    let fired = false;
    setTimeout(() => (fired = true), 5);
    for (let turns = 0; !fired; turns++) {
      assert.ok(turns < 1e6, String(step));
      await step();
    }
  }
});

for (const spin of [false, true]) {
  test(`no commit of another process is missed (spin: ${spin})`, async (t) => {
    const log = s.newTable(t, { n: "int32" });
    const updates = s.follow(t, log, { spin, onLag: "block" });
    const writer = s.inProcess(log.store, (tt) => {
      const log = tt.open("t", { writeTimeoutMs: Infinity });
      const cell = new Int32Array(new SharedArrayBuffer(4));
      for (let n = 0; n < 3000; n++) {
        log.append({ n });
        Atomics.wait(cell, 0, 0, (n % 10) / 50);
      }
    });
    const seen = [];
    for await (const update of updates) {
      if (seen.push(update.added.at(0).n) === 3000) break;
    }
    await writer;
    assert.deepEqual([seen, updates.closed], [s.range(3000), true]);
  });
}

test("subscriptions that come and go do not keep each other from a commit", async (t) => {
  const log = s.newTable(t, { n: "int32" });
  const steady = [{}, {}, { minIntervalMs: 2 }].map((options) => s.follow(t, log, options));
  for (let round = 1; round <= 200; round++) {
    const passing = s.follow(t, log);
    const [ended, ...waits] = [passing, ...steady].map((updates) => updates.poll(30_000));
    await sleep(round % 3);
    passing.close();
    log.append({ n: round });
    assert.equal(await ended, null);
    for (const update of await Promise.all(waits)) assert.equal(update.version, round);
  }
});

test("a wait that times out or is aborted leaves the subscription in order", async (t) => {
  const quotes = s.newQuotes(t);
  const updates = s.follow(t, quotes);
  const { signal } = new AbortController();
  assert.equal(await updates.poll({ timeoutMs: 5, signal }), null);
  assert.equal(await quotes.wait(0, 5), null);
  assert.deepEqual(getEventListeners(signal, "abort"), []);
  await assert.rejects(updates.poll({ signal: AbortSignal.timeout(5) }), ABORTED);
  await assert.rejects(quotes.wait(0, { signal: AbortSignal.timeout(5) }), ABORTED);

  const nexts = [updates.next(), updates.next()];
  await sleep(5);
  for (const symbol of "AB") quotes.upsert({ symbol });
  assert.deepEqual(
    (await Promise.all(nexts)).map(({ value }) => value.version),
    [1, 2],
  );
});

test("close ends a waiting loop, and a signal ends it with an AbortError", async (t) => {
  const quotes = s.newQuotes(t);
  const closing = s.follow(t, quotes);
  setTimeout(() => closing.close(), 10);
  for await (const update of closing) assert.fail(update);

  const aborting = s.follow(t, quotes, { signal: AbortSignal.timeout(200) });
  await assert.rejects(aborting.next(), ABORTED);
  await assert.rejects(quotes.subscribe({ signal: AbortSignal.abort() }).next(), ABORTED);
  await s.eventually(() => s.subscriptionsOf(quotes) === 0);
});

test("moving a viewport wakes its subscriber", async (t) => {
  const table = s.newTable(t, { n: [0, 1, 2] });
  const updates = s.follow(t, table, { rows: [0, 1] });
  setTimeout(() => updates.setRows([2, 3]), 10);
  assert.deepEqual((await updates.poll()).added.toArray(), [{ n: 2 }]);
});

test("openAsync waits for its table", async (t) => {
  const store = s.newStore(t);
  await assert.rejects(openAsync("t", { store, timeoutMs: 5 }), s.coded("NotFound"));
  assert.throws(() => open("t", { store, timeoutMs: 5 }), s.coded("InvalidData", /openAsync/));
  setTimeout(() => create("t", s.QUOTES, { store }), 20);
  assert.equal((await openAsync("t", { store })).name, "t");
});

test("async writes wait for a slow reader, in order, with the event loop free", async (t) => {
  const { log, reader } = blockedLog(t);
  const { version } = log;
  const writes = s.range(5, (n) => log.appendAsync({ n }));
  await assert.rejects(log.appendAsync({ n: 9 }, { timeoutMs: 30 }), s.coded("Timeout"));
  assert.equal(log.version, version);
  while ((await reader.poll()).version < version + 5);
  assert.deepEqual(
    await Promise.all(writes),
    s.range(5, (n) => version + 1 + n),
  );
  assert.deepEqual(s.valuesOf(log, "n", { rows: [version] }), s.range(5));
});

test("an async write that gives up commits nothing, then or later", async (t) => {
  const { log, reader } = blockedLog(t);
  const { version } = log;
  await assert.rejects(log.appendAsync({ n: 1 }, { timeoutMs: 30 }), s.coded("Timeout"));
  await assert.rejects(log.appendAsync({ n: 1 }, { signal: AbortSignal.timeout(30) }), ABORTED);
  reader.close();
  await sleep(50);
  const slowly = async (tx) => tx.append({ n: await sleep(1, 2) });
  assert.equal(await log.transactionAsync(slowly), version + 1);
});

test("an open subscription keeps the process alive, and a closed one does not", async (t) => {
  const { store } = s.newQuotes(t);
  // Nothing else holds the process: if it ends early the timer never fires, and if late, never.
  const source = (use) => `import { open } from "ticktable";
    const updates = open("t").subscribe();
    setTimeout(() => { console.log("alive"); updates.close(); }, 100).unref();
    ${use}`;
  assert.equal(await s.runModule(store, source("")), "alive");
  const loop = 'for await (const _ of updates); console.log("ended");';
  assert.equal(await s.runModule(store, source(loop)), "alive\nended");
});

test("a process may exit in the middle of every kind of wait", async (t) => {
  const { log } = blockedLog(t);
  const source = `import { open } from "ticktable";
    const log = open("t");
    const updates = log.subscribe();
    log.snapshot().chunks("n");
    for (const _ of [0, 1]) updates.next();
    log.wait(log.version);
    log.appendAsync({ n: 1 });
    setTimeout(() => { console.log("leaving"); process.exit(); }, 30);`;
  assert.equal(await s.runModule(log.store, source), "leaving");
});

test("a terminated worker leaves no pin, subscription or late write behind", async (t) => {
  const { log, reader } = blockedLog(t);
  const { version } = log;
  const worker = s.inWorker((tt, parent, store) => {
    const log = tt.open("t", { store });
    const updates = log.subscribe();
    globalThis.kept = log.snapshot().chunks("n");
    for (const _ of [0, 1]) updates.next();
    log.wait(log.version);
    log.appendAsync({ n: 1 });
    setTimeout(() => parent.postMessage("waiting"), 20);
  }, log.store);
  await once(worker, "message");
  assert.equal(s.subscriptionsOf(log), 2);
  await worker.terminate();
  await s.eventually(() => s.subscriptionsOf(log) === 1 && !s.pinsOf(log).includes(version));
  await sleep(300);
  reader.close();
  await sleep(50);
  assert.equal(log.version, version);
});

test("workers may be terminated at any moment of a busy stream", async (t) => {
  const log = s.newTable(t, { n: "int32" }, { keepRows: 100 });
  const feed = setInterval(() => log.append({ n: 1 }), 0);
  t.after(() => clearInterval(feed));
  for (let round = 0; round < 20; round++) {
    const worker = s.inWorker(async (tt, parent, store) => {
      const log = tt.open("t", { store });
      for await (const update of log.subscribe()) {
        parent.postMessage(update.added.chunks("n").length + log.snapshot().chunks("n").length);
      }
    }, log.store);
    await once(worker, "message");
    await sleep(round % 5);
    await worker.terminate();
  }
  await s.eventually(() => s.subscriptionsOf(log) === 0 && s.pinsOf(log).length === 0);
});

test("two workers write one table, and one closing its handle spares the other", async (t) => {
  const table = s.newTable(t, { id: "int32" }, { key: "id", orderBy: "id" });
  const writer = async (tt, parent, { store, first }) => {
    const table = tt.open("t", { store });
    for (let id = first; id < first + 1000; id++) await table.upsertAsync({ id });
    const snapshot = table.snapshot({ between: [first, first + 999] });
    parent.postMessage("written");
    parent.once("message", () => {
      parent.postMessage(snapshot.column("id"));
      table.close();
    });
  };
  const workers = [0, 1000].map((first) => s.inWorker(writer, { store: table.store, first }));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  assert.deepEqual([table.version, s.valuesOf(table, "id")], [2000, s.range(2000)]);
  for (const [index, worker] of workers.entries()) {
    worker.postMessage("read");
    const [[ids]] = await Promise.all([once(worker, "message"), once(worker, "exit")]);
    assert.deepEqual(
      [...ids],
      s.range(1000, (n) => 1000 * index + n),
    );
    for (let round = 1; round < 5; round++) table.replace({ id: s.range(2000, (n) => -n * round) });
  }
});
