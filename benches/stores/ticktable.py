"""ticktable: a dict for one row, and a record batch for many."""

import ticktable as tt

from ..ticks import COLUMNS, Ticks, first_table, from_table, to_batch
from ..workload import Job
from . import Store


def filled(job: Job, rows: int) -> tt.Table:
    return tt.create("ticks", first_table(rows), key="id", store=job.directory)


def to_dict(commit: Ticks) -> dict[str, float]:
    return dict(zip(COLUMNS, commit.item(), strict=True))


def load(job: Job, rows: int, batch_rows: int) -> Store:
    table = filled(job, rows)
    prepare = to_dict if batch_rows == 1 else to_batch
    return Store(prepare, table.upsert, lambda: from_table(table.snapshot().to_arrow()))
