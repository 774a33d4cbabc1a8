// A commit wakes the event loop itself where it can, and a thread where it cannot.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { create } from "ticktable";
import * as s from "./support.mjs";

test("each of more tables than the ring takes wakes its own subscriber", async (t) => {
  const store = s.newStore(t);
  const logs = s.range(100, (n) => create(`t${n}`, { n: "int32" }, { store }));
  const subscriptions = logs.map((log) => s.follow(t, log));
  for (let round = 0; round < 3; round++) {
    const waits = subscriptions.map((updates) => updates.poll(60_000));
    await sleep(round * 70);
    for (const [n, log] of logs.entries()) log.append({ n });
    const heard = (await Promise.all(waits)).map((update) => update.added.at(0).n);
    assert.deepEqual(heard, s.range(100));
  }
});

test("subscribers in many processes hear each commit, though the first is stuck", async (t) => {
  const log = s.newTable(t, { n: "int32" });
  const stuck = `const updates = require("ticktable").open("t").subscribe({ since: 0 });
    updates.next();
    setTimeout(() => {
      require("node:fs").writeSync(1, "asleep");
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    }, 50);`;
  const env = { ...process.env, TICKTABLE_DIR: log.store };
  const first = spawn(process.execPath, ["--eval", stuck], { cwd: s.root, env });
  t.after(() => first.kill("SIGKILL"));
  await once(first.stdout, "data");
  const follow = async (tt) => {
    const heard = [];
    for await (const update of tt.open("t").subscribe({ since: 0 })) {
      if (heard.push(update.added.at(0).n) === 200) return heard;
    }
  };
  const others = s.range(4, () => s.inProcess(log.store, follow));
  while (s.subscriptionsOf(log) < 5) await sleep(10);
  for (let n = 0; n < 200; n++) await sleep(n % 2, log.append({ n }));
  assert.deepEqual(await Promise.all(others), Array(4).fill(s.range(200)));
});

test("an exception in a tick after a wake is an uncaught exception like any other", async (t) => {
  const { store } = s.newQuotes(t);
  const throwAfterWake = async (tt) => {
    const quotes = tt.open("t");
    const updates = quotes.subscribe({ since: 0 });
    setTimeout(() => quotes.upsert({ symbol: "A" }), 50);
    await updates.next();
    process.nextTick(() => JSON.parse("not JSON"));
    const error = await new Promise((resolve) => process.once("uncaughtException", resolve));
    setTimeout(() => quotes.upsert({ symbol: "B" }), 50);
    const { version } = await updates.poll();
    updates.close();
    return [error.name, version];
  };
  assert.deepEqual(await s.inProcess(store, throwAfterWake), ["SyntaxError", 2]);
});

test("an idle subscriber's event loop turns only to look for a dead writer's commit", async (t) => {
  const { store } = s.newQuotes(t);
  const idle = async (tt) => {
    const { performance } = await import("node:perf_hooks");
    const updates = tt.open("t").subscribe({ since: 0 });
    await updates.poll(50);
    const [start, turns] = [performance.now(), performance.nodeTiming.uvMetricsInfo.loopCount];
    await updates.poll(1000);
    updates.close();
    const turned = performance.nodeTiming.uvMetricsInfo.loopCount - turns;
    return (1000 * turned) / (performance.now() - start);
  };
  const turnsPerSecond = await s.inProcess(store, idle);
  assert.ok(turnsPerSecond < 100, `${turnsPerSecond}`);
});
