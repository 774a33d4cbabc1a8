"""A keyed table that grows from empty at a steady rate, each row timed from when it was due."""

from functools import partial

from ..latency import paced
from ..workload import Target, Workload, ratio

steady = partial(paced, period_us=40, batch_rows=20)
COMMITS = 150_000

WORKLOAD = Workload(
    "steady-keyed",
    "Rust, a keyed table that grows to 3M rows at 500,000 a second",
    {
        "ticktable": partial(steady, "ticktable-keyed", COMMITS),
        "bare shared memory": partial(steady, "bare", COMMITS),
    },
    [Target("maximum ÷ bare memory's", ratio("max", "ticktable", "bare shared memory"))],
    setup="""Timed in the same way. Every 40 µs a commit adds 20 rows and changes an older one, so
    the run takes in new chunks, page faults, the growth of the index and the reuse of blocks.""",
)
