"""The row that every workload uses, and the clock that times it."""

import gc
from collections.abc import Callable, Iterable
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


def make_ticks(ids: NDArray[np.int64], ts: NDArray[np.int64] | int) -> Ticks:
    """Every value follows from `id` and `ts`, so a reader can check a row from those alone."""
    ticks = np.empty(len(ids), TICK)
    ticks["id"], ticks["ts"], ticks["price"], ticks["size"] = ids, ts, (ids + ts) / 4, ids ^ ts
    return ticks


def first_ticks(rows: int) -> Ticks:
    return make_ticks(np.arange(rows), 0)


def to_batch(ticks: Ticks) -> pa.RecordBatch:
    return pa.record_batch([np.ascontiguousarray(ticks[name]) for name in COLUMNS], schema=SCHEMA)


def first_table(rows: int) -> pa.Table:
    whole = pa.Table.from_batches([to_batch(first_ticks(rows))])
    return pa.Table.from_batches(whole.to_batches(BATCH_ROWS))


def from_table(table: pa.Table) -> Ticks:
    """The table's rows in order of id."""
    ticks = np.empty(len(table), TICK)
    for name in COLUMNS:
        ticks[name] = table[name].to_numpy()
    return ticks[ticks["id"].argsort(kind="stable")]


def time_each(inputs: Iterable[T], step: Callable[[T], object]) -> NDArray[np.int64]:
    """The nanoseconds that `step` takes on each input, with one reading of the clock for each."""
    gc.freeze()  # Otherwise collections would walk the prepared inputs.
    times = [perf_counter_ns()]
    for item in inputs:
        step(item)
        times.append(perf_counter_ns())
    return np.diff(times)
