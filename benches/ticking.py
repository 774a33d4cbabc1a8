"""A table of 10M rows, to which another process commits a row about every millisecond."""

import itertools
import time
from collections.abc import Callable

import numpy as np

import ticktable as tt

from .process import start_partner
from .ticks import COLUMNS, SCHEMA, first_batches, make_ticks
from .workload import Job

ROWS = 10_000_000
TICK_SECONDS = 0.001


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
