"""Take 10M rows from another process, as a pyarrow table."""

import itertools
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import flight

import ticktable as tt

from ..process import check, start_partner
from ..ticks import SCHEMA, TICK, first_table, from_table, make_ticks, time_each, to_batch
from ..workload import Figures, Job, Run, Target, Workload, ratio

ROWS = 10_000_000
TICK_SECONDS = 0.001


def private_bytes() -> int:
    match = re.search(r"RssAnon:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert match
    return int(match[1]) * 1024


def sample(take: Callable[[], pa.Table], samples: int, job: Job, ticking: bool = False) -> Figures:
    """Times taking a table and letting it go. Memory is that of the first, while it is held."""
    pa.table(pa.RecordBatchReader.from_stream(first_table(1)))  # Loads what pyarrow loads lazily.
    before = private_bytes()
    first = take()
    grown = private_bytes() - before
    first_time = checked_time(first, job)
    del first
    samples_ns = time_each(range(job.scaled(samples)), lambda _: take())
    check((checked_time(take(), job) > first_time) == ticking, "the table did not tick as planned")
    return Figures.of(samples_ns, private_bytes=max(grown, 0))


def checked_time(table: pa.Table, job: Job) -> int:
    """Checks every row, and gives the time of the newest."""
    ticks = from_table(table)
    check(len(ticks) >= job.scaled(ROWS), "rows are missing")
    check(np.array_equal(ticks, make_ticks(np.arange(len(ticks)), ticks["ts"])), "wrong rows")
    return int(ticks["ts"].max())


def keep_ticking(ready: Callable[[], None], key: str | None, job: Job) -> None:
    rows = job.scaled(ROWS)
    table = tt.create("ticks", SCHEMA, key=key, store=job.directory)
    for batch in first_table(rows).to_batches():
        table.append(batch)
    ready()
    rng = np.random.default_rng(0)
    for ts in itertools.count(1):
        if key:
            table.upsert(to_batch(make_ticks(rng.integers(rows, size=1), ts)))
        else:
            table.append(to_batch(make_ticks(np.array([len(table)]), ts)))
        time.sleep(TICK_SECONDS)


def from_ticktable(key: str | None, job: Job) -> Figures:
    start_partner(keep_ticking, key, job)
    table = tt.open("ticks", store=job.directory)
    return sample(lambda: table.snapshot().to_arrow(), 1500, job, ticking=True)


def write_file(ready: Callable[[], None], path: str, job: Job) -> None:
    with pa.ipc.new_file(path, SCHEMA) as file:
        file.write_table(first_table(job.scaled(ROWS)))
    ready()


def from_file(job: Job) -> Figures:
    path = str(job.directory / "ticks.arrow")
    start_partner(write_file, path, job)
    mapping = pa.memory_map(path)
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return sample(lambda: pa.ipc.open_file(mapping, options=options).read_all(), 1500, job)


class TableServer(flight.FlightServerBase):  # type: ignore[misc]
    table: pa.Table

    def do_get(self, context: Any, ticket: Any) -> Any:
        return flight.RecordBatchStream(self.table)


def serve_table(ready: Callable[[], None], location: str, job: Job) -> None:
    server = TableServer(location)
    server.table = first_table(job.scaled(ROWS))
    ready()
    server.serve()


def from_flight(job: Job) -> Figures:
    location = f"grpc+unix://{job.directory}/socket"
    start_partner(serve_table, location, job)
    client = flight.connect(location)
    return sample(lambda: client.do_get(flight.Ticket(b"ticks")).read_all(), 15, job)


def private_percent(ours: str, run: Run) -> float:
    grown = run[ours].private_bytes
    assert grown is not None
    return 100 * grown / (ROWS * TICK.itemsize)


def targets(kind: str) -> list[Target]:
    ours = f"ticktable, {kind}"
    return [
        Target(f"{kind}: p50 ÷ the file's", ratio("p50", ours, "static Arrow file"), at_most=1),
        Target(f"{kind}: Flight's p50 ÷ ours", ratio("p50", "Flight", ours), at_least=100),
        Target(f"{kind}: private memory, % of table", partial(private_percent, ours), at_most=1),
    ]


WORKLOAD = Workload(
    "12",
    "Snapshot of 10M ticking rows, in pyarrow",
    {
        "ticktable, append": partial(from_ticktable, None),
        "ticktable, keyed": partial(from_ticktable, "id"),
        "static Arrow file": from_file,
        "Flight": from_flight,
    },
    targets("append") + targets("keyed"),
)
