"""The comparisons that the chart and the summary show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .report import RATES, TIMES, number, table
from .results import Results

RATE = "rows_per_second"


@dataclass(frozen=True)
class Comparison:
    workload: str
    title: str
    figure: str
    contenders: Sequence[str]
    """Ours, and then the peers. Each is shown by its name up to the first comma."""

    def show(self, value: float) -> str:
        return f"{number(value, RATES)} rows/s" if self.figure == RATE else number(value, TIMES)

    def advantage(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.figure == RATE else theirs / ours


Bars = list[tuple[str, float]]
"""Ours, and then the peers from the best down."""

PYTHON_STORES = ["ticktable, Python", "LMDB, Python", "Redis", "Perspective", "DuckDB"]
PYTHON_LINKS = [
    f"{name}, asleep" for name in ("ticktable", "iceoryx2", "ZeroMQ", "Redis", "Flight")
]
COMPARISONS = [
    Comparison("1", "One row to a spinning subscriber, Rust", "p50", ["ticktable", "iceoryx2"]),
    Comparison("2", "One row to a sleeping subscriber, Rust", "p50", ["ticktable", "iceoryx2"]),
    Comparison("3", "One row to a sleeping subscriber, Python", "p50", PYTHON_LINKS),
    Comparison("5", "Batches to a subscriber", RATE, ["ticktable", "iceoryx2", "ZeroMQ", "Flight"]),
    Comparison("7", "Upsert one row, Python", RATE, PYTHON_STORES),
    Comparison("8", "Upsert 1,000 rows, Python", RATE, PYTHON_STORES),
    Comparison("11", "Get one row, Rust", RATE, ["ticktable, Rust", "LMDB, Rust"]),
    Comparison(
        "12",
        "Snapshot of 10M rows, Python",
        "p50",
        ["ticktable, keyed", "static Arrow file", "Flight"],
    ),
]


def compared(results: Results) -> Iterator[tuple[Comparison, Bars]]:
    for comparison in COMPARISONS:
        if result := results.get(comparison.workload):
            ours, *peers = (
                (name.split(",")[0], result.median(comparison.figure, name))
                for name in comparison.contenders
            )
            peers.sort(key=lambda peer: peer[1], reverse=comparison.figure == RATE)
            yield comparison, [ours, *peers]


def summary(results: Results) -> str:
    rows = []
    for comparison, ((_, ours), (peer, theirs), *_) in compared(results):
        times = comparison.advantage(ours, theirs)
        standing = (
            f"{times:.1f} times as fast"
            if times >= 1
            else f"the peer is {1 / times:.1f} times as fast"
        )
        best = f"{peer}, {comparison.show(theirs)}"
        rows.append([comparison.title, comparison.show(ours), best, standing])
    return table(["", "ticktable", "Best peer", ""], rows, aligned=False)


def peers_ahead(results: Results) -> str:
    ahead = [
        f"{peer} in workload {comparison.workload}"
        for comparison, ((_, ours), *peers) in compared(results)
        for peer, theirs in peers
        if comparison.advantage(ours, theirs) < 1
    ]
    if not ahead:
        return "No peer is ahead in these comparisons."
    return f"Still ahead of ticktable in these comparisons: {', '.join(ahead)}."
