"""The row that every workload uses, and the clock that times it."""

import gc
from collections.abc import Callable, Iterable, Iterator
from math import inf
from time import perf_counter_ns
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

T = TypeVar("T")
Ticks = NDArray[Any]

BATCH_ROWS = 1 << 16
TICK = np.dtype([("id", "i8"), ("ts", "i8"), ("price", "f8"), ("size", "i8")])
COLUMNS = ("id", "ts", "price", "size")
SCHEMA = pa.schema(
    pa.field(name, pa.from_numpy_dtype(TICK[name]), nullable=False) for name in COLUMNS
)


def make_columns(ids: NDArray[np.int64], ts: NDArray[np.int64] | int) -> list[NDArray[Any]]:
    """Every value follows from `id` and `ts`, so a reader can check a row from those alone."""
    return [ids, np.full_like(ids, ts), (ids + ts) * 0.25, ids ^ ts]


def make_ticks(ids: NDArray[np.int64], ts: NDArray[np.int64] | int) -> Ticks:
    ticks = np.empty(len(ids), TICK)
    ticks["id"], ticks["ts"], ticks["price"], ticks["size"] = make_columns(ids, ts)
    return ticks


def first_ticks(rows: int) -> Ticks:
    return make_ticks(np.arange(rows), 0)


def to_batch(ticks: Ticks) -> pa.RecordBatch:
    return pa.record_batch([np.ascontiguousarray(ticks[name]) for name in COLUMNS], schema=SCHEMA)


def first_batches(rows: int) -> Iterator[pa.RecordBatch]:
    for start in range(0, rows, BATCH_ROWS):
        ids = np.arange(start, min(start + BATCH_ROWS, rows))
        yield pa.record_batch(make_columns(ids, 0), schema=SCHEMA)


def first_table(rows: int) -> pa.Table:
    return pa.Table.from_batches(first_batches(rows))


def to_ticks(rows: pa.Table | pa.RecordBatch) -> Ticks:
    ticks = np.empty(len(rows), TICK)
    for name in COLUMNS:
        ticks[name] = rows[name].to_numpy()
    return ticks


def from_table(table: pa.Table) -> Ticks:
    """The table's rows in order of id."""
    ticks = to_ticks(table)
    return ticks[ticks["id"].argsort(kind="stable")]


def time_each(
    inputs: Iterable[T], step: Callable[[T], object], seconds: float = inf
) -> NDArray[np.int64]:
    """The nanoseconds that `step` takes on each input, until `seconds` have passed. Each sample
    has one reading of the clock."""
    gc.freeze()  # Otherwise collections would walk the prepared inputs.
    times = [perf_counter_ns()]
    deadline = times[0] + int(min(seconds, 1e6) * 1e9)
    for item in inputs:
        step(item)
        times.append(now := perf_counter_ns())
        if now > deadline:
            break
    return np.diff(times)
