"""Append one row in Node, until a sleeping subscriber has read a value of it."""

from pathlib import Path

import numpy as np

from ..in_node import in_node
from ..servers import start_redis
from ..workload import Figures, Job, Target, Workload, ratio

ROUND_TRIPS = 20_000
PACED_ROWS = 6000


def over(link: str, path: Path, job: Job) -> dict[str, Figures]:
    rows = job.scaled(PACED_ROWS)
    taken = in_node("latency.mjs", link, path, job.scaled(ROUND_TRIPS), rows)
    return {
        "asleep": Figures.of(taken["paced"], other={"sleeps a row": taken["sleeps"] / rows}),
        "ping-pong": Figures.of(np.array(taken["roundTrips"]) / 2),
    }


def over_ticktable(job: Job) -> dict[str, Figures]:
    return over("ticktable", job.directory, job)


def over_redis(job: Job) -> dict[str, Figures]:
    return over("redis", start_redis(job), job)


asleep, ping_pong = (
    ratio("p50", f"ticktable, {way}", f"Redis, {way}") for way in ("asleep", "ping-pong")
)
WORKLOAD = Workload(
    "4",
    "Node, one row to a sleeping subscriber",
    {"ticktable": over_ticktable, "Redis": over_redis},
    [Target("p50 ÷ Redis's", asleep, at_most=0.6), Target("the same in ping-pong", ping_pong)],
    setup="""As workload 3. ticktable is read with `for await`, and is the table's only subscriber,
    so where the kernel has io_uring a commit wakes the event loop directly. Redis has pub/sub of
    packed bytes on a Unix socket through ioredis, which was faster here than node-redis.""",
)
