"""Appends at a steady rate, each timed from when it was due."""

from functools import partial

from ..latency import paced
from ..workload import Target, Workload, ratio

steady = partial(paced, period_us=10)
ROWS = 200_000

WORKLOAD = Workload(
    "steady-append",
    "Rust, 100,000 appends a second to a spinning subscriber",
    {
        "ticktable": partial(steady, "ticktable", ROWS),
        "ticktable, with retention": partial(steady, "ticktable", ROWS, rows=10_000),
        "iceoryx2": partial(steady, "iceoryx2", ROWS),
        "bare shared memory": partial(steady, "bare", ROWS),
    },
    [
        Target("p99.9 ÷ iceoryx2's", ratio("p999", "ticktable", "iceoryx2")),
        Target("maximum ÷ bare memory's", ratio("max", "ticktable", "bare shared memory")),
    ],
    setup="""Each row is timed from when it was due, so a stall counts against every row that it
    delays. There is no warm-up, and the table starts empty. Bare shared memory at the same pace
    shows the machine's own stalls.""",
)
