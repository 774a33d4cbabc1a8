import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { test } from "node:test";
import { drop } from "ticktable";
import { WebSocket } from "ws";
import * as s from "./support.mjs";

function start(t, store, script, ...args) {
  const env = { ...process.env, TICKTABLE_DIR: store };
  const command = [`examples/top_twenty/${script}`, ...args];
  const child = spawn(process.execPath, command, { cwd: s.root, env });
  t.after(() => child.kill("SIGKILL"));
  return child;
}

async function serve(t, store, ...args) {
  const server = start(t, store, "server.mjs", "--port", "0", ...args);
  const [line] = await once(server.stdout, "data");
  return { server, url: String(line).trim() };
}

/** `until(condition)` gives the first message, from the last one taken on, that meets it. */
function connect(t, url, options) {
  const socket = new WebSocket(url, options);
  t.after(() => socket.terminate());
  const messages = on(socket, "message", { signal: AbortSignal.timeout(120_000) });
  const until = async (condition) => {
    for (;;) {
      const message = JSON.parse((await messages.next()).value[0]);
      if (condition(message)) return message;
    }
  };
  return { socket, until };
}

function newScores(t) {
  const schema = { id: "int32", score: "int32" };
  return s.newTable(t, schema, { key: "id", orderBy: [["score", "descending"]] });
}

test("each client of the service ends up with the top 20 of a plain model", async (t) => {
  const scores = newScores(t);
  const { server, url } = await serve(t, scores.store, "t");
  const early = connect(t, url);
  assert.deepEqual(await early.until(() => true), { version: 0, rows: [] });

  const model = new Map();
  for (let n = 0; n < 500; n++) {
    const row = { id: (n * 37) % 101, score: (n * 7919) % 1009 };
    model.set(row.id, row);
    scores.upsert(row);
  }
  model.set(-1, { id: -1, score: 2000 });
  const version = scores.upsert(model.get(-1));
  const rows = [...model.values()].sort((a, b) => b.score - a.score).slice(0, 20);
  for (const client of [early, connect(t, url)]) {
    assert.deepEqual(await client.until((it) => it.version === version), { version, rows });
  }

  server.kill("SIGTERM");
  const [[code], [status]] = await Promise.all([once(early.socket, "close"), once(server, "exit")]);
  assert.deepEqual([code, status], [1001, 0]);
});

test("the service may start before its feed", async (t) => {
  const store = s.newStore(t);
  const serving = serve(t, store);
  start(t, store, "feed.mjs");
  const client = connect(t, (await serving).url);
  const first = await client.until(({ rows }) => rows.length === 20);
  const gains = (await client.until((it) => it.version > first.version)).rows.map((it) => it.gain);
  assert.deepEqual(
    gains,
    gains.toSorted((a, b) => b - a),
  );
});

test("the service refuses pages of other origins, and stops when its table is dropped", async (t) => {
  const { store } = newScores(t);
  const { server, url } = await serve(t, store, "t", "--origin", "http://localhost:3000");
  const [refusal] = await once(new WebSocket(url, { origin: "http://localhost:4000" }), "error");
  assert.match(refusal.message, /401/);
  await connect(t, url, { origin: "http://localhost:3000" }).until(() => true);
  drop("t", { store });
  assert.deepEqual(await once(server, "exit"), [1, null]);
});
