"""Sum a column of a snapshot of 10M ticking rows, in pyarrow and in polars."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import ticktable as tt

from ..process import check
from ..ticking import KINDS, ROWS, changed_id, scan_targets, start_ticking
from ..ticks import first_batches, time_each
from ..workload import Figures, Job, Workload

LIBRARIES = "pyarrow", "polars"

Library = tuple[Callable[[Any], Any], Callable[[Any], int]]
"""Makes a frame of rows without a copy; and sums its `size`."""
Way = Callable[[], tuple[int, int]]
"""Gives a version and its sum."""


def library(name: str) -> Library:
    if name == "pyarrow":
        return (
            lambda rows: rows.to_arrow() if isinstance(rows, tt.Snapshot) else rows,
            lambda table: pc.sum(table["size"]).as_py(),
        )
    import polars as pl

    return (
        lambda rows: (
            rows.to_polars()
            if isinstance(rows, tt.Snapshot)
            else pl.from_arrow(rows, rechunk=False)
        ),
        lambda frame: frame["size"].sum(),
    )


def expected_sums(key: str | None, rows: int, loaded: int, last_version: int) -> dict[int, int]:
    """The sum at each version, from the one at which the table was `loaded`."""
    total = rows * (rows - 1) // 2
    sums, sizes = {loaded: total}, dict[int, int]()
    for ts in range(1, last_version - loaded + 1):
        id = changed_id(key, rows, ts)
        total += (id ^ ts) - sizes.get(id, id if key else 0)
        sums[loaded + ts], sizes[id] = total, id ^ ts
    return sums


def take_turns(ways: Sequence[Way], job: Job) -> tuple[list[Figures], list[tuple[int, int]]]:
    """Times each way in turn, so that all meet the same machine. Also gives what they returned."""
    results: list[tuple[int, int]] = []
    samples_ns = []
    deadline = time.monotonic() + job.seconds
    while not results or time.monotonic() < deadline:
        samples_ns.append(time_each(ways, lambda way: results.append(way())))
    return [Figures.of(samples) for samples in np.transpose(samples_ns)], results


def scan(key: str | None, job: Job) -> dict[str, Figures]:
    table, rows = start_ticking(key, job), job.scaled(ROWS)
    in_batches = pa.Table.from_batches(batch.select(["size"]) for batch in first_batches(rows))
    in_one_piece, loaded = in_batches.combine_chunks(), len(in_batches.to_batches())

    def compare(to_frame: Callable[[Any], Any], total: Callable[[Any], int]) -> dict[str, Figures]:
        def again(version: int, source: Any) -> Way:
            frame = to_frame(source)
            return lambda: (version, total(frame))

        def fresh() -> tuple[int, int]:
            snapshot = table.snapshot()
            return snapshot.version, total(to_frame(snapshot))

        held = table.snapshot()
        # The two shared ways are apart, so that neither finds the other's bytes in the cache.
        ways = (
            again(loaded, in_batches),
            again(held.version, held),
            again(loaded, in_one_piece),
            fresh,
        )
        (batches, same, piece, new), results = take_turns(ways, job)
        sums = expected_sums(key, rows, loaded, table.version)
        check(all(sums[version] == found for version, found in results), "a sum is wrong")
        return {"private": min(batches, piece, key=lambda c: c.p50), "again": same, "fresh": new}

    return {
        f"{name}, {way}": figures
        for name in LIBRARIES
        for way, figures in compare(*library(name)).items()
    }


WORKLOAD = Workload(
    "13",
    "Sum a column of that snapshot",
    {kind: partial(scan, key) for kind, key in KINDS.items()},
    scan_targets(f"{kind}, {name}" for kind in KINDS for name in LIBRARIES),
    setup="""*Again* sums one snapshot over and over. *Fresh* takes a new snapshot of the whole
    table for each sum, and that time counts. *Private* is the faster of a copy in batches and a
    copy in one piece.""",
)
