"""Keyed stores, driven from Python. Each module has a `load`, which gives a `Store`.

They are imported by name when they are measured, so that no contender carries another's library.
"""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ticks import TICK, Ticks
from ..workload import Job

# Keys that sort as bytes suit a B-tree.
PACKED_TICK = np.dtype([("id", ">i8"), *TICK.descr[1:]])
KEY_BYTES = TICK["id"].itemsize


@dataclass(frozen=True)
class Store:
    prepare: Callable[[Ticks], Any]
    """Puts the rows of a commit in the form that `upsert` takes best. It is not timed."""
    upsert: Callable[[Any], object]
    read_all: Callable[[], Ticks]
    """The rows in order of id."""


def load(name: str, job: Job, rows: int, batch_rows: int, **options: bool) -> Store:
    """A store with its first rows, set up for commits of `batch_rows`."""
    module = importlib.import_module(f"{__name__}.{name}")
    store: Store = module.load(job, rows, batch_rows, **options)
    return store


def last_of_each(ticks: Ticks) -> Ticks:
    """The last row with each id, in order of id."""
    backwards = ticks[::-1]
    return backwards[np.unique(backwards["id"], return_index=True)[1]]


def pack(ticks: Ticks) -> list[tuple[bytes, bytes]]:
    """Keys and values, in order of id."""
    ordered = last_of_each(ticks) if len(ticks) > 1 else ticks
    packed = ordered.astype(PACKED_TICK).tobytes()
    starts = range(0, len(packed), TICK.itemsize)
    return [
        (packed[at : at + KEY_BYTES], packed[at + KEY_BYTES : at + TICK.itemsize]) for at in starts
    ]
