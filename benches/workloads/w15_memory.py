"""The memory that a table takes."""

from collections.abc import Callable

import numpy as np

import ticktable as tt

from ..process import check, private_bytes
from ..ticks import SCHEMA, TICK, first_table, first_ticks, from_table, make_ticks, to_batch
from ..workload import Figures, Job, Run, Target, Workload, figure

ROWS = 1_000_000
COMMIT_ROWS = 2000
PER_ROW = "bytes a row"
ARROW_BYTES = TICK.itemsize


def file_bytes(job: Job) -> int:
    return sum(path.stat().st_blocks * 512 for path in job.directory.rglob("*"))


def worst_while_growing(table: tt.Table, commit: Callable[[], None], job: Job) -> Figures:
    """Goes past twice the rows, so that whatever doubles is seen just after it has."""
    worst = 0.0
    while len(table) < 2.2 * job.scaled(ROWS):
        commit()
        worst = max(worst, (file_bytes(job) - table.stats()["ring_bytes"]) / len(table))
    return Figures(other={PER_ROW: worst})


def append(job: Job) -> Figures:
    table = tt.create("ticks", first_table(job.scaled(ROWS)), store=job.directory)

    def commit() -> None:
        table.append(to_batch(make_ticks(np.arange(COMMIT_ROWS) + len(table), 0)))

    figures = worst_while_growing(table, commit, job)
    stored = from_table(table.snapshot().to_arrow())
    check(np.array_equal(stored, first_ticks(len(table))), "wrong rows at the end")
    return figures


def keyed(job: Job) -> Figures:
    rows, rng = job.scaled(ROWS), np.random.default_rng(0)
    table = tt.create("ticks", first_table(rows), key="id", store=job.directory)
    live, times = range(rows), np.zeros(4 * rows, np.int64)

    def commit() -> None:
        """Deletes the oldest rows, adds twice as many, and changes as many at random."""
        nonlocal live
        gone = np.arange(COMMIT_ROWS) + live.start
        new = np.arange(2 * COMMIT_ROWS) + live.stop
        live = range(live.start + len(gone), live.stop + len(new))
        ids = np.concatenate([new, rng.integers(live.start, live.stop, COMMIT_ROWS)])
        times[ids] = ts = table.version + 1
        with table.transaction() as transaction:
            transaction.delete({"id": gone})
            transaction.upsert(to_batch(make_ticks(ids, ts)))

    figures = worst_while_growing(table, commit, job)
    expected = make_ticks(np.arange(live.start, live.stop), times[live.start : live.stop])
    stored = from_table(table.snapshot().to_arrow())
    check(np.array_equal(stored, expected), "wrong rows at the end")
    return figures


def empty(job: Job) -> Figures:
    tt.create("ticks", SCHEMA, key="id", store=job.directory)
    return Figures(other={"MiB": file_bytes(job) / 2**20})


def in_perspective(job: Job) -> Figures:
    from ..stores.perspective import new_table, to_stream

    rows = job.scaled(ROWS)
    stream = to_stream(first_ticks(rows))
    new_table(to_stream(first_ticks(1)))  # Starts the engine.
    before = private_bytes()
    table = new_table(stream)
    check(table.size() == rows, "rows are missing")
    return Figures(other={PER_ROW: (private_bytes() - before) / rows})


def append_share(run: Run) -> float:
    return run["append"][PER_ROW] / ARROW_BYTES


WORKLOAD = Workload(
    "15",
    "Memory",
    {"append": append, "keyed, under churn": keyed, "empty": empty, "Perspective": in_perspective},
    [
        Target("append: size ÷ Arrow's", append_share, at_most=1.1),
        Target(
            "keyed: bytes a row (2.2 times Arrow's, plus 24)",
            figure(PER_ROW, "keyed, under churn"),
            at_most=2.2 * ARROW_BYTES + 24,
        ),
        Target("empty: MiB", figure("MiB", "empty"), at_most=2),
    ],
    setup="""The pages of the table's file less its ring, at their worst after any commit on the way
    from 1M rows to 2.2M. In Arrow a row is 32 bytes. Under churn, each commit deletes 2,000 rows,
    changes 2,000 and adds 4,000. The empty table counts in full. Perspective's figure is its
    private memory after loading 1M rows.""",
)
