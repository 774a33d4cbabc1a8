"""The Python writer of `test_writers.py`, which describes the commits."""

import itertools
import os

import ticktable as tt

WRITER = 1
SHARED_ROWS = 8

ledger = tt.open("ledger")
for turn in itertools.count(ledger.positions().get("python", 0) + 1):
    stamp = {"writer": WRITER, "turn": turn, "note": "x" * (turn % 20)}
    with ledger.transaction() as tx:
        tx.upsert([{"kind": "shared", "slot": slot, **stamp} for slot in range(SHARED_ROWS)])
        tx.append({"kind": "log", "slot": turn * 3 + WRITER, **stamp})
        tx.delete([("latest", (turn - 1) * 3 + WRITER)])
        tx.append({"kind": "latest", "slot": turn * 3 + WRITER, **stamp})
        tx.set_position("python", turn)
    os.write(1, f"{turn} {tx.version}\n".encode())
