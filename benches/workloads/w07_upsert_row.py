"""Upsert one random row of 1M."""

from ..upsert import contenders
from ..workload import Target, Workload, speedup

WORKLOAD = Workload(
    "7",
    "Upsert one row of 1M",
    contenders(batch_rows=1),
    [
        Target(f"{way}: rate ÷ LMDB's", speedup(f"ticktable, {way}", f"LMDB, {way}"), at_least=2)
        for way in ("Rust", "Python")
    ],
    setup="""One commit for each row, with no subscriber. LMDB has a writable map and no syncing,
    and keeps its lock so that other processes could read. The other peers are driven from Python:
    Redis holds a packed row for each key, and gets commands that were encoded beforehand;
    Perspective and DuckDB run inside the process, where no other can read them.""",
)
