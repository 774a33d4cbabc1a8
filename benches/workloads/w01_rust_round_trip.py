"""Append one row in Rust, until a spinning subscriber has read it."""

from functools import partial

from ..process import in_rust
from ..workload import Figures, Job, Target, Workload, ratio

ROUND_TRIPS = 900_000


def latency(contender: str, job: Job) -> Figures:
    return Figures.of(in_rust("round-trip", contender, job, job.scaled(ROUND_TRIPS)) / 2)


WORKLOAD = Workload(
    "1",
    "Rust, one row to a spinning subscriber",
    {
        "ticktable": partial(latency, "ticktable"),
        "iceoryx2": partial(latency, "iceoryx2"),
        "bare shared memory": partial(latency, "bare"),
    },
    [
        Target("p50 ÷ iceoryx2's", ratio("p50", "ticktable", "iceoryx2"), at_most=0.5),
        Target("p99 ÷ iceoryx2's", ratio("p99", "ticktable", "iceoryx2"), at_most=1),
    ],
)
