// Usage: latency.mjs LINK PATH ROUND_TRIPS PACED_ROWS. Prints its samples as JSON, in nanoseconds.

import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { hrtime, resourceUsage } from "node:process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { LINKS } from "./links.mjs";

const PAUSE_MS = 0.3;

const [name, path, ...counts] = process.argv.slice(2);
const [roundTrips, pacedRows] = counts.map(Number);
const isFollower = process.send !== undefined;
const { send, listen } = await LINKS[name](path, Number(isFollower));

/** One way, since a subscriber that has just sent a row would still be awake for the reply. */
async function sendPaced() {
  const cell = new Int32Array(new SharedArrayBuffer(4));
  for (let id = roundTrips; id < roundTrips + pacedRows; id++) {
    await nextTurn();
    Atomics.wait(cell, 0, 0, PAUSE_MS);
    send(BigInt(id), hrtime.bigint());
  }
}

function follow() {
  process.on("disconnect", () => process.exit());
  listen((id, ts) => {
    send(id, ts);
    if (Number(id) === roundTrips - 1) sendPaced();
  });
  process.send("ready");
}

async function lead() {
  const follower = fork(new URL(import.meta.url), process.argv.slice(2));
  follower.on("exit", () => assert.fail("the other process ended"));
  await once(follower, "message");
  const times = [];
  let slept;
  await new Promise((resolve) => {
    listen((id, ts) => {
      const heard = times.push(Number(hrtime.bigint() - ts));
      assert.equal(Number(id), heard - 1);
      if (heard < roundTrips) send(id + 1n, hrtime.bigint());
      else if (heard === roundTrips) slept = resourceUsage().voluntaryContextSwitches;
      else if (heard === roundTrips + pacedRows) resolve();
    });
    send(0n, hrtime.bigint());
  });
  const sleeps = resourceUsage().voluntaryContextSwitches - slept;
  const paced = times.splice(roundTrips);
  process.stdout.write(JSON.stringify({ roundTrips: times, paced, sleeps }), () => process.exit());
}

await (isFollower ? follow() : lead());
