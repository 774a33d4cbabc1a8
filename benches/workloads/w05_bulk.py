"""Append batches of 64K rows with retention, to a subscriber that sums a column."""

from functools import partial

from ..bulk import from_rust, over_flight, over_zeromq
from ..workload import Target, Workload, speedup

BATCHES = 3000
RETAINED_ROWS = 8 << 20

WORKLOAD = Workload(
    "5",
    "Batches of 64K rows to a subscriber, with retention",
    {
        "ticktable": partial(from_rust, "ticktable", BATCHES, RETAINED_ROWS),
        "ticktable, in place": partial(from_rust, "ticktable-in-place", BATCHES, RETAINED_ROWS),
        "memcpy": partial(from_rust, "memcpy", BATCHES, RETAINED_ROWS),
        "iceoryx2": partial(from_rust, "iceoryx2", BATCHES, RETAINED_ROWS),
        "ZeroMQ": over_zeromq,
        "Flight": over_flight,
    },
    [
        Target("rate ÷ memcpy's", speedup("ticktable", "memcpy"), at_least=0.7),
        Target("rate ÷ ZeroMQ's", speedup("ticktable", "ZeroMQ"), at_least=3),
        Target("rate ÷ iceoryx2's", speedup("ticktable", "iceoryx2")),
        Target("in place: rate ÷ memcpy's", speedup("ticktable, in place", "memcpy")),
    ],
    setup="""The rate at which the subscriber gets batches and sums a column; the sender waits if it
    falls behind. The table retains 256 MiB, and `memcpy` goes round as much private memory with no
    subscriber. iceoryx2 keeps nothing, so its few buffers stay in the processor's cache. ZeroMQ and
    Flight are driven from Python, which handles no single row and copies no batch. *In place*
    uses `append_in_place`, and its time includes working out the values, which the others only
    copy.""",
)
