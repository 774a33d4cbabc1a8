// Closing a snapshot while Node uses its arrays in the background neither crashes nor garbles.
import assert from "node:assert/strict";
import { createHash, randomBytes, randomFill, subtle } from "node:crypto";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, write, writeFile } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { buffer as drain } from "node:stream/consumers";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { promisify } from "node:util";
import { brotliCompress, brotliDecompressSync, createGzip, gunzipSync, gzip } from "node:zlib";
import { tableFromIPC, tableToIPC } from "apache-arrow";
import * as s from "./support.mjs";

const ROWS = 60_000;
const IDS = Int32Array.from(s.range(ROWS));
/** Random, so that zlib has to come back to its input many times. */
const NOISE = randomBytes(4 * ROWS);

function newNoise(t) {
  const n = new Int32Array(new Uint8Array(NOISE).buffer);
  return s.newTable(t, { id: IDS, n }, { key: "id" });
}

/** Reuses every block that no pin holds. */
function churn(table) {
  for (let round = 0; round < 6; round++) {
    table.upsert({ id: IDS, n: new Int32Array(ROWS).fill(table.version) });
  }
}

async function intoFile(store, writeTo) {
  const path = join(store, "out");
  await writeTo(path);
  return readFileSync(path);
}

/** Each starts at once, and gives the bytes that it saw. */
const READERS = {
  gzip: async (array) => gunzipSync(await promisify(gzip)(array)),
  "gzip of a subarray": async (array) => gunzipSync(await promisify(gzip)(array.subarray(0))),
  brotli: async (array) => brotliDecompressSync(await promisify(brotliCompress)(array)),
  "fs.writeFile": (array, store) => intoFile(store, (path) => promisify(writeFile)(path, array)),
  "fs.write": (array, store) => {
    return intoFile(store, (path) => {
      const file = openSync(path, "w");
      return promisify(write)(file, array).finally(() => closeSync(file));
    });
  },
};

for (const [name, read] of Object.entries(READERS)) {
  test(`${name} reads the right bytes of a snapshot that is closed under it`, async (t) => {
    const table = newNoise(t);
    const snapshot = table.snapshot();
    const [chunk] = snapshot.chunks("n");
    const reading = read(chunk, table.store);
    snapshot.close();
    churn(table);
    assert.ok((await reading).equals(NOISE));
    await s.eventually(() => chunk.length === 0 && s.pinsOf(table).length === 0);
  });
}

test("crypto may read and fill the arrays of a snapshot that is closed under it", async (t) => {
  const table = newNoise(t);
  const snapshot = table.snapshot();
  const digest = subtle.digest("SHA-256", snapshot.chunks("n")[0]);
  const fills = s.range(50, () => promisify(randomFill)(snapshot.chunks("id")[0]));
  snapshot.close();
  await Promise.all(fills);
  assert.deepEqual(Buffer.from(await digest), createHash("sha256").update(NOISE).digest());
  assert.equal(table.get(5).id, 5);
});

const SOURCES = {
  snapshot: (table) => {
    const snapshot = table.snapshot();
    return [snapshot, snapshot.chunks("n")[0], NOISE];
  },
  "small update": (_, t) => {
    const blobs = s.newTable(t, { blob: "binary" });
    const updates = s.follow(t, blobs);
    blobs.append({ blob: NOISE.subarray(0, 1000) });
    const update = updates.tryPoll();
    return [update, update.added.toArrow().get(0).blob, NOISE.subarray(0, 1000)];
  },
};

for (const [name, take] of Object.entries(SOURCES)) {
  test(`a zlib stream that is paused when a ${name} is closed goes on with its bytes`, async (t) => {
    const table = newNoise(t);
    const [source, array, expected] = take(table, t);
    const stream = createGzip({ chunkSize: 64, highWaterMark: 64, flush: 2 }).end(array);
    await once(stream, "readable");
    for (let turn = 0; turn < 10; turn++) await nextTurn();
    source.close();
    await s.collectGarbage();
    churn(table);
    assert.ok(gunzipSync(await drain(stream)).equals(expected));
  });
}

test("a socket that is full sends the right bytes of a snapshot that is closed", async (t) => {
  const table = newNoise(t);
  const path = join(table.store, "socket");
  const server = createServer().listen(path);
  t.after(() => server.close());
  const sender = connect(path);
  const [[receiver]] = await Promise.all([once(server, "connection"), once(sender, "connect")]);
  const snapshot = table.snapshot();
  for (let copy = 0; copy < 20; copy++) sender.write(snapshot.chunks("n")[0]);
  sender.end();
  await nextTurn();
  snapshot.close();
  churn(table);
  assert.ok((await drain(receiver)).equals(Buffer.concat(Array(20).fill(NOISE))));
});

test("an array's buffer holds the array's bytes and no others", (t) => {
  const snapshot = newNoise(t).snapshot({ rows: [10, 20] });
  const [chunk] = snapshot.chunks("n");
  assert.deepEqual(Buffer.from(chunk.buffer), NOISE.subarray(40, 80));
  const part = chunk.subarray(2).subarray(1, 3);
  assert.deepEqual([chunk.byteOffset, part.byteOffset], [0, 12]);
  assert.equal(part.buffer, chunk.buffer);
  new Int32Array(part.buffer, part.byteOffset).fill(7);
  assert.deepEqual(part, Int32Array.of(7, 7));
});

test("a buffer that is taken and closed with nothing started between is emptied at once", (t) => {
  const table = newNoise(t);
  for (let round = 0; round < 10_000; round++) {
    const snapshot = table.snapshot({ rows: [round, round + 1] });
    const { buffer } = snapshot.chunks("id")[0];
    const sent = round % 1000 === 0 && tableToIPC(snapshot.toArrow());
    snapshot.close();
    assert.equal(buffer.byteLength, 0);
    if (sent) assert.equal(tableFromIPC(sent).get(0).id, round);
  }
  assert.deepEqual(s.pinsOf(table), []);
});

test("a buffer that outlives its turn stays right after close, until it is collected", async (t) => {
  const table = newNoise(t);
  const snapshot = table.snapshot();
  const [chunk] = snapshot.chunks("n");
  const kept = { bytes: Buffer.from(chunk.buffer) };
  await nextTurn();
  snapshot.close();
  await s.eventually(() => chunk.length === 0);
  churn(table);
  assert.ok(kept.bytes.equals(NOISE));
  delete kept.bytes;
  await s.eventually(() => s.pinsOf(table).length === 0);
});

test("snapshots that are closed while a request never ends do not use up the pins", async (t) => {
  const log = s.newTable(t, { n: "int32" }, { keepRows: 1 });
  const path = join(log.store, "socket");
  const server = createServer({ pauseOnConnect: true }).listen(path);
  const stalled = connect(path);
  const [[receiver]] = await Promise.all([once(server, "connection"), once(stalled, "connect")]);
  t.after(() => [stalled.destroy(), receiver.destroy(), server.close()]);
  stalled.write(Buffer.alloc(16 << 20));
  for (let n = 0; n < 12_000; n++) {
    log.append({ n });
    const snapshot = log.snapshot();
    const [chunk] = snapshot.chunks("n");
    await nextTurn();
    snapshot.close();
    assert.equal(chunk[0], n);
  }
});
