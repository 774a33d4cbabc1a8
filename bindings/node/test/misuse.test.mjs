// Careless use gives a right answer or an error: never a crash, nor another version's bytes.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import test from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { create, drop, open } from "ticktable";
import * as s from "./support.mjs";

const IDS = Int32Array.from(s.range(20_000));
const FIRST = s.range(IDS.length, (id) => ({ id, n: id }));

function newNumbers(t) {
  return s.newTable(t, { id: "int32", n: "int32" }, { key: "id" });
}

function filledNumbers(t) {
  const numbers = newNumbers(t);
  numbers.append({ id: IDS, n: IDS });
  return numbers;
}

/** Reuses every block that no pin holds. */
function churn(numbers) {
  for (let round = 0; round < 6; round++) {
    numbers.upsert({ id: IDS, n: new Int32Array(IDS.length).fill(-numbers.version) });
  }
}

test("closing a snapshot inside a callback of its array empties the array", (t) => {
  const numbers = filledNumbers(t);
  const uses = [
    (chunk, meddle) => chunk.sort((a, b) => meddle() ?? b - a),
    (chunk, meddle) => chunk.map((n) => meddle() ?? n),
    (chunk, meddle) =>
      chunk.set({
        length: 2,
        get 0() {
          return meddle();
        },
        1: 7,
      }),
  ];
  for (const use of uses) {
    const snapshot = numbers.snapshot();
    const [chunk] = snapshot.chunks("n");
    use(chunk, () => snapshot.close());
    assert.equal(chunk.length, 0);
  }
  assert.deepEqual(s.rowsOf(numbers), FIRST);
});

test("compiled code that reads an array notices when it is closed", (t) => {
  const numbers = filledNumbers(t);
  const snapshot = numbers.snapshot();
  const [chunk] = snapshot.chunks("n");
  let found = 0;
  for (let turn = 0; turn < 20_000_000; turn++) {
    if (turn === 10_000_000) snapshot.close();
    if (chunk[turn % 1024] !== undefined) found++;
  }
  assert.equal(found, 10_000_000);
});

test("overwriting the offsets of shared strings harms neither the table nor a write of it", (t) => {
  const quotes = s.newQuotes(t);
  const rows = s.range(100, (n) => ({ symbol: `S${1000 + n}`, bid: n, size: BigInt(n) }));
  quotes.append(rows);
  const snapshot = quotes.snapshot();
  const scribbled = snapshot.toArrow();
  scribbled.getChild("symbol").data[0].valueOffsets.fill(-2);
  assert.throws(() => quotes.upsert(scribbled), s.coded("InvalidData"));
  assert.deepEqual([snapshot.toArray(), s.rowsOf(quotes)], [rows, rows]);
});

test("Arrow data of a closed snapshot is refused, and data staged before that is whole", (t) => {
  const [numbers, copy] = [filledNumbers(t), newNumbers(t)];
  const snapshot = numbers.snapshot();
  const shared = snapshot.toArrow();
  copy.transaction((tx) => {
    tx.append(shared);
    snapshot.close();
    churn(numbers);
  });
  assert.throws(() => copy.replace(shared), s.coded("InvalidData"));
  assert.deepEqual(s.rowsOf(copy), FIRST);
});

test("an array that is handed to a stream or cloned keeps its version", async (t) => {
  const numbers = filledNumbers(t);
  const snapshot = numbers.snapshot();
  const [chunk] = snapshot.chunks("n");
  const clone = structuredClone(chunk);
  // A byte stream takes the memory away from the buffer, and gives it to a new one.
  const start = (controller) => controller.enqueue(chunk);
  const { value } = await new ReadableStream({ type: "bytes", start }).getReader().read();
  snapshot.close();
  await s.collectGarbage();
  churn(numbers);
  assert.deepEqual(new Int32Array(value.buffer, value.byteOffset, IDS.length), IDS);
  assert.deepEqual(clone, IDS);
});

test("a clone of an array brings no byte of another column or version along", (t) => {
  const numbers = filledNumbers(t);
  churn(numbers);
  const snapshot = numbers.snapshot();
  const inArrow = snapshot.toArrow().getChild("id").data[0].values;
  for (const array of [...snapshot.chunks("n"), inArrow]) {
    assert.deepEqual(new Int32Array(structuredClone(array).buffer), array);
  }
  snapshot.close();
});

test("starting other processes neither takes a pin away nor leaves one behind", (t) => {
  const numbers = filledNumbers(t);
  const snapshot = numbers.snapshot();
  for (let count = 0; count < 20; count++) execFileSync("true");
  churn(numbers);
  assert.deepEqual(snapshot.toArray(), FIRST);
  snapshot.close();
  assert.deepEqual(s.pinsOf(numbers), []);
});

test("what was taken from a table reads the same once another has its name", (t) => {
  const old = filledNumbers(t);
  const { store } = old;
  const unread = [old.snapshot(), s.subscribe(t, old).tryPoll().added];
  churn(old);
  drop("t", { store });
  const successor = create("t", { id: "int32", n: "int32" }, { key: "id", store });
  churn(successor);
  for (const rows of unread) assert.deepEqual([rows.column("n"), rows.toArray()], [IDS, FIRST]);
  for (const use of [() => old.get(0), () => old.snapshot(), () => old.delete(0)]) {
    assert.throws(use, s.coded("Dropped"), String(use));
  }
  assert.equal(successor.length, IDS.length);
});

/** Starts a writer, and stops it while it holds the writer lock. */
async function pausedWriter(t, numbers) {
  const source = `const numbers = require("ticktable").open("t", { writeTimeoutMs: 60_000 });
    const id = Int32Array.from({ length: ${IDS.length} }, (_, index) => index);
    for (;;) numbers.upsert({ id, n: new Int32Array(id.length).fill(numbers.version) });`;
  const env = { ...process.env, TICKTABLE_DIR: numbers.store };
  const writer = spawn(process.execPath, ["--eval", source], { cwd: s.root, env });
  t.after(() => writer.kill("SIGKILL"));
  await numbers.wait(1, { timeoutMs: 60_000 });
  for (let tries = 0; tries < 1000; tries++) {
    writer.kill("SIGSTOP");
    while (!/State:\s+T/.test(readFileSync(`/proc/${writer.pid}/status`))) await sleep(1);
    try {
      await numbers.deleteAsync(-1, { timeoutMs: 50 });
    } catch (error) {
      s.coded("Timeout")(error);
      return writer;
    }
    writer.kill("SIGCONT");
    await sleep(3);
  }
  assert.fail("the writer was never stopped inside a commit");
}

test("a paused writer stops no reader, and other writers can give up or outlast it", async (t) => {
  const numbers = filledNumbers(t);
  const writer = await pausedWriter(t, numbers);
  const { version, store } = numbers;
  assert.equal(numbers.get(1).id, 1);
  assert.equal(s.rowsOf(numbers).length, IDS.length);
  assert.equal(s.subscribe(t, numbers).tryPoll().version, version);

  const namesHolder = s.coded("Timeout", new RegExp(`process ${writer.pid} holds the writer lock`));
  assert.throws(() => open("t", { store, writeTimeoutMs: 20 }).delete(1), namesHolder);
  await assert.rejects(numbers.deleteAsync(1, { timeoutMs: 20 }), namesHolder);
  const signal = AbortSignal.timeout(20);
  await assert.rejects(numbers.deleteAsync(1, { signal }), { name: "AbortError" });

  const patient = numbers.deleteAsync(2);
  writer.kill("SIGKILL");
  await once(writer, "exit");
  assert.equal(await patient, version + 1);
  assert.equal(numbers.length, IDS.length - 1);
});
