import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, statfsSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Worker } from "node:worker_threads";
import { create, TicktableError } from "ticktable";

export const root = fileURLToPath(new URL("../../..", import.meta.url));

export const QUOTES = { symbol: "string", bid: "float64", size: "int64" };

/** An empty store that goes away with the test. A container's /dev/shm is often too small. */
export function newStore(t) {
  const shm = statfsSync("/dev/shm");
  const parent = shm.bavail * shm.bsize > 2 ** 31 ? "/dev/shm" : tmpdir();
  const store = mkdtempSync(join(parent, "ticktable-test-"));
  t.after(() => rmSync(store, { recursive: true, force: true }));
  return store;
}

/** The table "t" in a store of its own. */
export function newTable(t, schema, options = {}) {
  const store = newStore(t);
  const table = create("t", schema, { store, ...options });
  t.after(() => table.close());
  return Object.assign(table, { store });
}

export function newQuotes(t, options = {}) {
  return newTable(t, QUOTES, { key: "symbol", orderBy: "symbol", ...options });
}

export function subscribe(t, table, options) {
  const subscription = table.subscribe(options);
  t.after(() => subscription.close());
  return subscription;
}

/** A subscription whose first snapshot has been taken off. */
export function follow(t, table, options) {
  const subscription = subscribe(t, table, options);
  assert.equal(subscription.tryPoll().isSnapshot, true);
  return subscription;
}

export function rowsOf(table, options) {
  const snapshot = table.snapshot(options);
  try {
    return snapshot.toArray();
  } finally {
    snapshot.close();
  }
}

export function valuesOf(table, column, options) {
  return rowsOf(table, options).map((row) => row[column]);
}

/** For `assert.throws` and `assert.rejects`. */
export function coded(code, message = /./) {
  return (error) => {
    assert.ok(error instanceof TicktableError, error);
    assert.equal(error.code, code, error.message);
    assert.match(error.message, message);
    return true;
  };
}

/** Runs a module in another process, which must end by itself and in silence. Gives its output. */
export async function runModule(store, source, flags = []) {
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    [...flags, "--input-type=module", "--eval", source],
    { cwd: root, env: { ...process.env, TICKTABLE_DIR: store }, timeout: 120_000 },
  );
  assert.equal(stderr, "");
  return stdout.trim();
}

/** Runs `main(ticktable, data)` in another process, and gives its result by way of JSON. */
export async function inProcess(store, main, data = null, flags = []) {
  const source = `import * as ticktable from "ticktable";
    console.log(JSON.stringify((await (${main})(ticktable, ${JSON.stringify(data)})) ?? null));`;
  return JSON.parse(await runModule(store, source, flags));
}

/** Starts `main(ticktable, parentPort, data)` in a worker thread. */
export function inWorker(main, data) {
  const source = `const { parentPort, workerData } = require("node:worker_threads");
    (${main})(require(${JSON.stringify(root)}), parentPort, workerData);`;
  return new Worker(source, { eval: true, workerData: data });
}

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

export async function collectGarbage() {
  for (let round = 0; round < 3; round++) {
    await nextTurn();
    gc();
  }
  await sleep(5);
}

/** Collects garbage until `condition` holds. */
export async function eventually(condition) {
  for (let tries = 0; !condition(); tries++) {
    assert.ok(tries < 500, `never came true: ${condition}`);
    await collectGarbage();
  }
}

export function pinsOf(table) {
  return table.stats().readers.flatMap((reader) => reader.pins);
}

export function subscriptionsOf(table) {
  return table.stats().readers.flatMap((reader) => reader.lags).length;
}

/** This process's mappings of a file. */
export function mappingsOf(path) {
  const inode = String(statSync(path, { bigint: true }).ino);
  const lines = readFileSync("/proc/self/maps", "utf8").split("\n");
  return lines
    .filter((line) => line.split(/ +/)[4] === inode && line.includes(dirname(path)))
    .map((line) => {
      const [, start, end, mode] = line.match(/^(\w+)-(\w+) (\S+)/);
      return { start: Number(`0x${start}`), end: Number(`0x${end}`), mode };
    });
}

export function range(length, make = (index) => index) {
  return Array.from({ length }, (_, index) => make(index));
}
