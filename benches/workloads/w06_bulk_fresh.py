"""Append batches of 64K rows into fresh memory, to a subscriber that sums a column."""

from functools import partial

from ..bulk import from_rust
from ..workload import Target, Workload, speedup

BATCHES = 400

WORKLOAD = Workload(
    "6",
    "The same batches into fresh memory",
    {
        "ticktable": partial(from_rust, "ticktable", BATCHES, 0),
        "write to a tmpfs file": partial(from_rust, "file", BATCHES, 0),
    },
    [Target("rate ÷ a file's", speedup("ticktable", "write to a tmpfs file"), at_least=0.8)],
    setup="""The table grows to 800 MiB. The file gets one `write` for each batch, and nobody reads
    it.""",
)
