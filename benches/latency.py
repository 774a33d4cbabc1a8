"""Latency between two Rust processes, which several workloads share."""

from .process import in_rust
from .workload import Figures, Job


def ping_pong(contender: str, round_trips: int, job: Job, sleep: bool = False) -> Figures:
    flags = ["--sleep"] if sleep else []
    return in_rust("ping-pong", contender, job, *flags, samples=job.scaled(round_trips))


def paced(contender: str, commits: int, job: Job, sleep: bool = False, **options: int) -> Figures:
    flags = ["--sleep"] if sleep else []
    return in_rust("paced", contender, job, *flags, samples=job.scaled(commits), **options)
