"""Upserts of random rows into 1M, which several workloads share."""

import time
from functools import partial

import numpy as np

from . import stores
from .process import check, in_rust
from .ticks import make_ticks, time_each
from .workload import Contender, Figures, Job

ROWS = 1_000_000
RUST_COMMITS = {1: 1_500_000, 1000: 4500}
"""The most commits that Rust prepares, for each size of batch."""
PYTHON_COMMITS_A_ROUND = {1: 5000, 1000: 50}


def from_python(name: str, batch_rows: int, job: Job, **options: bool) -> Figures:
    """Prepares and times commits in rounds, so that a slow store is bounded by time."""
    rows, count = job.scaled(ROWS), PYTHON_COMMITS_A_ROUND[batch_rows] * batch_rows
    store = stores.load(name, job, rows, batch_rows, **options)
    rng, last_change, rounds = np.random.default_rng(0), np.zeros(rows, np.int64), []
    ts, deadline = 1, time.monotonic() + 1.5 * job.seconds
    while ts == 1 or time.monotonic() < deadline:
        changes = make_ticks(rng.integers(rows, size=count), np.arange(ts, ts + count))
        inputs = [store.prepare(commit) for commit in changes.reshape(-1, batch_rows)]
        rounds.append(time_each(inputs, store.upsert, job.seconds / 2))
        done = changes[: len(rounds[-1]) * batch_rows]
        np.maximum.at(last_change, done["id"], done["ts"])
        ts += count
    expected = make_ticks(np.arange(rows), last_change)
    check(np.array_equal(store.read_all(), expected), "wrong rows at the end")
    return Figures.of(np.concatenate(rounds), rows=batch_rows)


def from_rust(name: str, batch_rows: int, job: Job) -> Figures:
    return in_rust(
        "upsert",
        name,
        job,
        rows=job.scaled(ROWS),
        batch_rows=batch_rows,
        samples=job.scaled(RUST_COMMITS[batch_rows]),
        time_limit_ms=int(job.seconds * 1000),
    )


def contenders(batch_rows: int) -> dict[str, Contender]:
    return {
        "ticktable, Rust": partial(from_rust, "ticktable", batch_rows),
        "LMDB, Rust": partial(from_rust, "lmdb", batch_rows),
        "ticktable, Python": partial(from_python, "ticktable", batch_rows),
        "LMDB, Python": partial(from_python, "lmdb", batch_rows),
        "Redis": partial(from_python, "redis", batch_rows),
        "Perspective": partial(from_python, "perspective", batch_rows),
        "DuckDB": partial(from_python, "duckdb", batch_rows),
    }


PYTHON_PEERS = ("LMDB, Python", "Redis", "Perspective", "DuckDB")
