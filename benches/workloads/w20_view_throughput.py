"""Changes a second through the view of workload 19, in batches."""

import json
import subprocess
from functools import partial

import numpy as np
import pyarrow as pa

import ticktable as tt

from ..network import start_ticktable
from ..process import TARGET, check
from ..ticks import SCHEMA, time_each
from ..workload import Figures, Job, Target, Workload, speedup
from .w19_view_latency import INSTRUMENTS, PATIENCE_SECONDS, SECTOR_TOTALS, SECTORS, create_view

ROWS = 1_000_000
BATCH_ROWS = 10_000
BATCHES = 300

Totals = set[tuple[int, str, int]]


def ticks(first: int, rows: int) -> pa.RecordBatch:
    """The rows that `by-hand.rs` makes too."""
    n = np.arange(first, first + rows)
    return pa.record_batch([n * 7919 % INSTRUMENTS, n, n % 401 / 4, n % 97 + 1], schema=SCHEMA)


def sizes(job: Job) -> tuple[int, int, int]:
    return job.scaled(ROWS), job.scaled(BATCH_ROWS), job.scaled(BATCHES)


def check_totals(totals: Totals, with_max: bool, job: Job) -> None:
    rows, batch_rows, batches = sizes(job)
    ids, stamps, prices, amounts = (c.to_numpy() for c in ticks(batches * batch_rows, rows).columns)
    expected: Totals = set()
    for sector in range(SECTORS):
        own = ids % SECTORS == sector
        expected.add((sector, "trades", int(own.sum())))
        expected.add((sector, "quarters", int((4 * prices * amounts)[own].sum())))
        if with_max:
            expected.add((sector, "ts", int(stamps[own].max())))
    check(totals == expected, "the totals are wrong")


def from_ticktable(with_max: bool, job: Job) -> Figures:
    rows, batch_rows, batches = sizes(job)
    ids = np.arange(INSTRUMENTS)
    tt.create("instruments", {"id": ids, "sector": ids % SECTORS}, key="id", store=job.directory)
    table = tt.create("ticks", SCHEMA, store=job.directory)
    table.configure(keep_rows=rows)
    table.append(ticks(0, rows))
    start_ticktable(job)
    query = SECTOR_TOTALS if with_max else SECTOR_TOTALS.replace(", max(ts) AS ts", "")
    view = create_view("totals", query, job)

    def commit(batch: pa.RecordBatch) -> None:
        version = table.append(batch)
        check(view.wait_for(table, version, PATIENCE_SECONDS), "the view fell behind")

    inputs = [ticks(rows + batch * batch_rows, batch_rows) for batch in range(batches)]
    samples_ns = time_each(inputs, commit)
    totals: Totals = set()
    for row in view.snapshot().to_pylist():
        sector = row.pop("sector")
        row["quarters"] = row.pop("turnover") * 4
        totals |= {(sector, name, figure) for name, figure in row.items()}
    check_totals(totals, with_max, job)
    return Figures.of(samples_ns, rows=2 * batch_rows)


def by_hand(with_max: bool, job: Job) -> Figures:
    arguments = [*map(str, sizes(job)), "max" if with_max else "sums"]
    result = json.loads(subprocess.check_output([TARGET / "release" / "by-hand", *arguments]))
    check_totals({tuple(figure) for figure in result["totals"]}, with_max, job)
    return Figures.of(result["samples_ns"], rows=2 * job.scaled(BATCH_ROWS))


WORKLOAD = Workload(
    "20",
    "Changes a second through that view, in batches",
    {
        "ticktable": partial(from_ticktable, True),
        "by hand": partial(by_hand, True),
        "ticktable, no max": partial(from_ticktable, False),
        "by hand, no max": partial(by_hand, False),
    },
    [
        Target("rate ÷ by hand", speedup("ticktable", "by hand"), at_least=0.4),
        Target(
            "with no max: rate ÷ by hand",
            speedup("ticktable, no max", "by hand, no max"),
            at_least=0.4,
        ),
    ],
    setup="The table keeps 1M ticks, so each commit of 10,000 rows is 20,000 changes. A Python "
    "process appends a batch and waits until the server's view shows it. The peer is the same "
    "view in differential dataflow with typed rows and one worker. It takes its changes from "
    "private memory, stores no result, and sums in fixed point. `max` is what it does worst, so "
    "both also run the view without it.",
)
