"""A table of 10M rows, to which another process commits a row about every millisecond."""

import itertools
import time
from collections.abc import Callable, Iterable

import numpy as np

import ticktable as tt

from .process import start_partner
from .ticks import COLUMNS, SCHEMA, first_batches, make_ticks
from .workload import Job, Target, ratio

ROWS = 10_000_000
TICK_SECONDS = 0.001
KINDS = {"append": None, "keyed": "id"}
"""The key of each kind of table."""


def changed_id(key: str | None, rows: int, ts: int) -> int:
    """The row that the commit at time `ts` writes: a new one, or with a key, a scattered one."""
    return ts * 2_654_435_761 % rows if key else rows + ts - 1


def keep_ticking(ready: Callable[[], None], key: str | None, job: Job) -> None:
    rows = job.scaled(ROWS)
    table = tt.create("ticks", SCHEMA, key=key, store=job.directory)
    for batch in first_batches(rows):
        table.append(batch)
    write = table.upsert if key else table.append
    ready()
    for ts in itertools.count(1):
        (row,) = make_ticks(np.array([changed_id(key, rows, ts)]), ts).tolist()
        write(dict(zip(COLUMNS, row, strict=True)))
        time.sleep(TICK_SECONDS)


def start_ticking(key: str | None, job: Job) -> tt.Table:
    """The table is `ticks`, in the job's directory."""
    start_partner(keep_ticking, key, job)
    return tt.open("ticks", store=job.directory)


def scan_targets(scans: Iterable[str]) -> list[Target]:
    """Each scan has figures for private memory, for one snapshot again, and for a fresh one."""
    return [
        Target(
            f"{scan}, {way}: speed ÷ private memory's",
            ratio("p50", f"{scan}, private", f"{scan}, {way}"),
            at_least=share,
        )
        for scan in scans
        for way, share in [("again", 0.9), ("fresh", 0.5)]
    ]
