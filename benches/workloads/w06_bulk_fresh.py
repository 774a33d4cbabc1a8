"""Append batches of 64K rows into fresh memory, to a subscriber that sums a column."""

import time
from functools import partial

from ..process import in_rust
from ..workload import Figures, Job, Target, Workload, speedup

BATCHES = 300


def warm(contender: str, job: Job) -> Figures:
    return in_rust("bulk", contender, job, "--warm", samples=job.scaled(BATCHES))


def cold(contender: str, job: Job) -> Figures:
    time.sleep(3 * job.seconds)  # Lets the host take back what the last contender freed.
    return in_rust("bulk", contender, job, samples=job.scaled(BATCHES))


WORKLOAD = Workload(
    "6",
    "The same batches into fresh memory",
    {
        "ticktable": partial(warm, "ticktable"),
        "ticktable, in place": partial(warm, "ticktable-in-place"),
        "tmpfs file": partial(warm, "file"),
        "ticktable, cold": partial(cold, "ticktable"),
        "tmpfs file, cold": partial(cold, "file"),
    },
    [
        Target("rate ÷ a file's", speedup("ticktable", "tmpfs file"), at_least=0.8),
        Target("in place: the same", speedup("ticktable, in place", "tmpfs file")),
        Target("cold: the same", speedup("ticktable, cold", "tmpfs file, cold")),
    ],
    setup="""The table grows to 600 MiB. The file gets one `write` for each batch, and nobody reads
    it. Free memory is touched just before each run, except where it is *cold*. The host of a
    virtual machine may take back free blocks of 2 MiB, and is slow to hand them out again. A table
    uses huge pages and so meets that cost, where a file gets the small pieces that are left.""",
)
