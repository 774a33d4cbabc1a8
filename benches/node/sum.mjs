// Usage: sum.mjs STORE SECONDS. Prints, for each way, [nanoseconds, version, sum] of each sample.

import { hrtime } from "node:process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { open } from "../../bindings/node/entry.mjs";

const [store, seconds] = process.argv.slice(2);
const table = open("ticks", { store });

/** Four sums at once, or the time would be that of one addition after another, not of memory. */
function sumOf(values) {
  let [a, b, c, d, at] = [0, 0, 0, 0, 0];
  const { length } = values;
  for (; at + 4 <= length; at += 4) {
    a += values[at];
    b += values[at + 1];
    c += values[at + 2];
    d += values[at + 3];
  }
  for (; at < length; at++) a += values[at];
  return a + b + c + d;
}

const total = (chunks) => chunks.reduce((sum, chunk) => sum + sumOf(chunk), 0);

async function timed(step) {
  const samples = [];
  const last = hrtime.bigint() + BigInt(Math.round(seconds * 1e9));
  for (let start = hrtime.bigint(); start < last || samples.length < 3; ) {
    const result = step();
    // What a snapshot leaves for the event loop and the collector counts too.
    await nextTurn();
    const end = hrtime.bigint();
    samples.push([Number(end - start), ...result]);
    start = end;
  }
  return samples;
}

function fresh() {
  const snapshot = table.snapshot();
  const sum = total(snapshot.chunks("price"));
  snapshot.close();
  return [snapshot.version, sum];
}

// The copy goes first: V8's code for typed arrays is fastest until it has seen one closed.
const held = table.snapshot();
const copy = [held.column("price")];
const ways = { private: await timed(() => [held.version, total(copy)]) };
const chunks = held.chunks("price");
ways.again = await timed(() => [held.version, total(chunks)]);
held.close();
ways.fresh = await timed(fresh);
console.log(JSON.stringify(ways));
