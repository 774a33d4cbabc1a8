"""Upsert 1,000 random rows of 1M in each commit."""

from ..upsert import PYTHON_PEERS, contenders
from ..workload import Target, Workload, speedup

PEERS = "LMDB, Rust", *PYTHON_PEERS

WORKLOAD = Workload(
    "8",
    "Upsert 1,000 rows of 1M in a commit",
    contenders(batch_rows=1000),
    [
        Target(f"{way}: rate ÷ the best peer's", speedup(f"ticktable, {way}", *PEERS), at_least=12)
        for way in ("Rust", "Python")
    ],
    setup="""ticktable takes record batches. For the peers, each batch is sorted by key before the
    clock starts: LMDB takes it in one transaction, Redis as one `MSET`, and Perspective and DuckDB
    as Arrow.""",
)
