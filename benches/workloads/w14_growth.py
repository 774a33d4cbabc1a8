"""Costs that should stay the same as a table gains rows or subscribers."""

from functools import partial

from ..process import in_rust
from ..workload import Contender, Figures, Job, Target, Workload, ratio

SIZES = {"200,000 rows": 200_000, "20M rows": 20_000_000}


def at_size(call: str, rows: int, job: Job) -> Figures:
    return in_rust(call, "ticktable", job, rows=job.scaled(rows), samples=job.scaled(200_000))


def fan_out(subscribers: int, job: Job) -> Figures:
    commits = job.scaled(300)
    return in_rust(
        "fan-out", "ticktable", job, samples=commits, subscribers=subscribers, period_us=4000
    )


CONTENDERS: dict[str, Contender] = {
    f"{call}, {size}": partial(at_size, call, rows)
    for call in ("append", "pin")
    for size, rows in SIZES.items()
}
CONTENDERS["commit, one sleeper"] = partial(fan_out, 1)
CONTENDERS["commit, 64 sleepers"] = partial(fan_out, 64)

WORKLOAD = Workload(
    "14",
    "Rust, growth",
    CONTENDERS,
    [
        *(
            Target(
                f"{call}: mean at 20M rows ÷ at 200,000",
                ratio("mean", f"{call}, 20M rows", f"{call}, 200,000 rows"),
                at_most=2,
            )
            for call in ("append", "pin")
        ),
        Target(
            "commit: p50 with 64 sleepers ÷ with one",
            ratio("p50", "commit, 64 sleepers", "commit, one sleeper"),
            at_most=2,
        ),
    ],
    setup="""A pin takes a snapshot of a new version and lets it go. Each sleeper is a process, and
    all of them share the core that the writer is not on. Commits are 4 ms apart, and the time is
    the writer's.""",
)
