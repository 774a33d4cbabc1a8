"""Sum a column of a snapshot of 10M ticking rows, in pyarrow and in polars."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow.compute as pc

import ticktable as tt

from ..process import check
from ..ticking import ROWS, changed_id, start_ticking
from ..ticks import BATCH_ROWS, first_table, time_each
from ..workload import Figures, Job, Target, Workload, ratio

KINDS = {"append": None, "keyed": "id"}
LIBRARIES = "pyarrow", "polars"

Library = tuple[Callable[[Any], Any], Callable[[Any], int]]
"""Makes a frame of rows without a copy; and sums its `size`."""


def library(name: str) -> Library:
    if name == "pyarrow":
        return (
            lambda rows: rows.to_arrow() if isinstance(rows, tt.Snapshot) else rows,
            lambda table: pc.sum(table["size"]).as_py(),
        )
    import polars as pl

    return (
        lambda rows: rows.to_polars() if isinstance(rows, tt.Snapshot) else pl.DataFrame(rows),
        lambda frame: frame["size"].sum(),
    )


def expected_sums(key: str | None, rows: int, last_version: int) -> dict[int, int]:
    """The sum at each version. Loading takes a commit for each batch, and each tick one more."""
    loaded, total = -(-rows // BATCH_ROWS), rows * (rows - 1) // 2
    sums, sizes = {loaded: total}, dict[int, int]()
    for ts in range(1, last_version - loaded + 1):
        id = changed_id(key, rows, ts)
        total += (id ^ ts) - sizes.get(id, id if key else 0)
        sums[loaded + ts], sizes[id] = total, id ^ ts
    return sums


def scan(key: str | None, job: Job) -> dict[str, Figures]:
    table, rows = start_ticking(key, job), job.scaled(ROWS)
    in_batches = first_table(rows)
    private = in_batches, in_batches.combine_chunks()
    results: list[tuple[int, int]] = []

    def timed(step: Callable[[], tuple[int, int]]) -> Figures:
        """Each step gives a version and its sum."""
        steps = time_each(itertools.count(), lambda _: results.append(step()), job.seconds / 3)
        return Figures.of(steps)

    def ways(to_frame: Callable[[Any], Any], total: Callable[[Any], int]) -> dict[str, Figures]:
        def again(version: int, source: Any) -> Figures:
            frame = to_frame(source)
            return timed(lambda: (version, total(frame)))

        def fresh() -> tuple[int, int]:
            snapshot = table.snapshot()
            return snapshot.version, total(to_frame(snapshot))

        copies = [again(len(in_batches.to_batches()), copy) for copy in private]
        with table.snapshot() as snapshot:
            held = again(snapshot.version, snapshot)
        return {"private": min(copies, key=lambda c: c.p50), "again": held, "fresh": timed(fresh)}

    figures = {
        f"{name}, {way}": measured
        for name in LIBRARIES
        for way, measured in ways(*library(name)).items()
    }
    sums = expected_sums(key, rows, table.version)
    check(all(sums[version] == total for version, total in results), "a sum is wrong")
    return figures


WORKLOAD = Workload(
    "13",
    "Sum a column of that snapshot",
    {kind: partial(scan, key) for kind, key in KINDS.items()},
    [
        Target(
            f"{kind}, {name}, {way}: speed ÷ private memory's",
            ratio("p50", f"{kind}, {name}, private", f"{kind}, {name}, {way}"),
            at_least=share,
        )
        for kind in KINDS
        for name in LIBRARIES
        for way, share in [("again", 0.9), ("fresh", 0.5)]
    ],
    setup="""*Again* sums one snapshot over and over. *Fresh* takes a new snapshot of the whole
    table for each sum, and that time counts. *Private* is the faster of a copy in batches and a
    copy in one piece.""",
)
