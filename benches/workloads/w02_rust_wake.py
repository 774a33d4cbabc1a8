"""Append one row in Rust, until a sleeping subscriber has read it."""

from functools import partial

from ..latency import paced, ping_pong
from ..workload import Target, Workload, ratio

asleep = partial(paced, sleep=True, period_us=200)
ROWS = 3000
ROUND_TRIPS = 20_000

WORKLOAD = Workload(
    "2",
    "Rust, one row to a sleeping subscriber",
    {
        "ticktable": partial(asleep, "ticktable", ROWS),
        "iceoryx2": partial(asleep, "iceoryx2", ROWS),
        "bare futex": partial(asleep, "bare", ROWS),
        "ticktable, ping-pong": partial(ping_pong, "ticktable", ROUND_TRIPS, sleep=True),
        "iceoryx2, ping-pong": partial(ping_pong, "iceoryx2", ROUND_TRIPS, sleep=True),
    },
    [
        Target("p50 ÷ iceoryx2's", ratio("p50", "ticktable", "iceoryx2"), at_most=1),
        Target(
            "the same in ping-pong", ratio("p50", "ticktable, ping-pong", "iceoryx2, ping-pong")
        ),
    ],
    setup="""The sender pauses for 200 µs before each row, so that the subscriber is really asleep,
    and the time runs from just before the send until the row has been read. In ping-pong a
    ticktable subscriber never sleeps, as the reply comes within the 20 µs for which it spins first.
    iceoryx2 wakes its subscriber with an event.""",
)
