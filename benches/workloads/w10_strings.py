"""Upsert one row, changing the length of a string."""

from functools import partial

from ..process import in_rust
from ..servers import start_redis
from ..upsert import ROWS, from_rust
from ..workload import Figures, Job, Target, Workload, speedup


def change_strings(contender: str, commits: int, job: Job) -> Figures:
    if contender == "redis":
        start_redis(job)
    sizes = {"rows": job.scaled(ROWS), "samples": job.scaled(commits)}
    return in_rust("strings", contender, job, time_limit_ms=int(job.seconds * 1500), **sizes)


WORKLOAD = Workload(
    "10",
    "Rust, upsert one row and change a string's length",
    {
        "string": partial(change_strings, "string", 1_500_000),
        "string_view": partial(change_strings, "string_view", 1_500_000),
        "no string": partial(from_rust, "ticktable", 1),
        "Redis": partial(change_strings, "redis", 100_000),
    },
    [
        Target("`string`: rate ÷ Redis's", speedup("string", "Redis"), at_least=1),
        Target("`string_view`: rate ÷ no string's", speedup("string_view", "no string"), 0.5),
    ],
    setup="""Workload 7 with a fifth column, whose 4 to 35 bytes change in length at every commit.
    Redis gets one `SET` at a time, written straight to its socket.""",
)
