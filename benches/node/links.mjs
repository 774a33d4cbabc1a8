// A link between two processes. End `n` sends on channel `n`.
//
// `send(id, ts)` sends one row. `listen(hear)` calls `hear(id, ts)` with each that arrives.

import { Redis } from "ioredis";
import { create } from "../../bindings/node/entry.mjs";

const SCHEMA = { id: "int64", ts: "int64", price: "float64", size: "int64" };

async function ticktable(store, end) {
  const [outgoing, incoming] = [end, 1 - end].map((n) => {
    return create(`channel-${n}`, SCHEMA, { store, existOk: true });
  });
  const updates = incoming.subscribe();
  (await updates.poll()).close();
  return {
    send: (id, ts) => outgoing.append({ id, ts, price: 2.5, size: 3n }),
    async listen(hear) {
      for await (const update of updates) {
        const { id, ts } = update.added.at(0);
        hear(id, ts);
        update.close();
      }
    },
  };
}

function pack(id, ts) {
  const row = Buffer.allocUnsafe(32);
  row.writeBigInt64LE(id, 0);
  row.writeBigInt64LE(ts, 8);
  row.writeDoubleLE(2.5, 16);
  row.writeBigInt64LE(3n, 24);
  return row;
}

async function redis(socket, end) {
  const [outgoing, incoming] = [0, 1].map(() => new Redis(socket));
  await Promise.all([outgoing.ping(), incoming.subscribe(String(1 - end))]);
  const channel = String(end);
  return {
    send: (id, ts) => outgoing.publish(channel, pack(id, ts)),
    listen(hear) {
      incoming.on("messageBuffer", (_, row) => hear(row.readBigInt64LE(0), row.readBigInt64LE(8)));
    },
  };
}

export const LINKS = { ticktable, redis };
