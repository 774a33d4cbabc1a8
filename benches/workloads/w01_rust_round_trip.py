"""Append one row in Rust, until a spinning subscriber has read it."""

from functools import partial

from ..latency import ping_pong
from ..workload import Target, Workload, ratio

ROUND_TRIPS = 600_000

WORKLOAD = Workload(
    "1",
    "Rust, one row to a spinning subscriber",
    {
        "ticktable": partial(ping_pong, "ticktable", ROUND_TRIPS),
        "iceoryx2": partial(ping_pong, "iceoryx2", ROUND_TRIPS),
        "bare shared memory": partial(ping_pong, "bare", ROUND_TRIPS),
    },
    [
        Target("p50 ÷ iceoryx2's", ratio("p50", "ticktable", "iceoryx2"), at_most=0.5),
        Target("p99 ÷ iceoryx2's", ratio("p99", "ticktable", "iceoryx2"), at_most=1),
    ],
    setup="""Half a round trip, with each process on a core of its own. ticktable has an append
    table in each direction, which grows into fresh memory. iceoryx2 publishes loaned samples, with
    one port at each end and no history. The floor is one cache line each way, in a segment of the
    `shared_memory` crate.""",
)
