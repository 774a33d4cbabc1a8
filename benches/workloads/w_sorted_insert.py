"""Insert one row into a sorted table, small and large."""

from functools import partial

from ..process import in_rust
from ..workload import Figures, Job, Target, Workload, ratio

INSERTS = 15_000


def insert(rows: int, job: Job) -> Figures:
    return in_rust(
        "sorted-insert", "ticktable", job, rows=job.scaled(rows), samples=job.scaled(INSERTS)
    )


WORKLOAD = Workload(
    "sorted",
    "Rust, insert one row into a sorted table",
    {"100,000 rows": partial(insert, 100_000), "10M rows": partial(insert, 10_000_000)},
    [Target("mean at 10M ÷ at 100,000", ratio("mean", "10M rows", "100,000 rows"), at_most=5)],
    setup="""The table is keyed, and sorted by price. After each insert, an untimed commit deletes
    another row.""",
)
