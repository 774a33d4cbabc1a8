// The Node writer of `test_writers.py`, which describes the commits.
import { writeSync } from "node:fs";
import { open } from "ticktable";

const WRITER = 2;
const SHARED_ROWS = 8;

const ledger = open("ledger", { writeTimeoutMs: 60_000 });
for (let turn = Number(ledger.positions().node ?? 0) + 1; ; turn++) {
  const row = (kind, slot) => ({ kind, slot, writer: WRITER, turn, note: "x".repeat(turn % 20) });
  const version = ledger.transaction((tx) => {
    tx.upsert(Array.from({ length: SHARED_ROWS }, (_, slot) => row("shared", slot)));
    tx.append(row("log", turn * 3 + WRITER));
    tx.delete({ kind: "latest", slot: (turn - 1) * 3 + WRITER });
    tx.append(row("latest", turn * 3 + WRITER));
    tx.setPosition("node", turn);
  });
  writeSync(1, `${turn} ${version}\n`);
}
