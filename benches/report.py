"""The tables of results, as Markdown."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from math import inf, isnan
from statistics import median

from .results import Result
from .workload import Figures, Target, Workload

Units = Sequence[tuple[float, str]]
Measured = Sequence[tuple[Workload, Result]]

PLAIN: Units = [(1, "")]
TIMES: Units = [(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1, " ns")]
RATES: Units = [(1e9, " G"), (1e6, " M"), (1e3, " k"), (1, "")]
BYTES: Units = [(1e6, " MB"), (1e3, " kB"), (1, " B")]


def number(value: float, units: Units = PLAIN) -> str:
    """Three significant digits, in the largest unit that fits."""
    value = float(f"{value:.3g}")
    size, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{value / size:,.10g}{unit}"


def spread(values: Sequence[float], units: Units = PLAIN) -> str:
    low, high = number(min(values), units), number(max(values), units)
    return "" if low == high else f"{low} to {high}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], aligned: bool) -> str:
    """Leaves out the columns that are empty."""
    columns = [column for column in zip(header, *rows, strict=True) if any(column[1:])]
    widths = [max(3, *map(len, column)) if aligned else 0 for column in columns]
    head, *body = zip(*columns, strict=True)
    lines = [head, ["-" * max(width, 3) for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def verdict(target: Target, ratios: Sequence[float]) -> tuple[str, str]:
    """The bound, and in how many runs it held."""
    if (target.at_least, target.at_most) == (-inf, inf):
        return "", ""
    bound = f"≤ {target.at_most:g}" if target.at_most < inf else f"≥ {target.at_least:g}"
    met = sum(target.at_least <= ratio <= target.at_most for ratio in ratios)
    count = f"{met} of {len(ratios)}"
    return bound, f"yes, {count}" if met == len(ratios) else f"**no**, {count}"


def target_rows(workload: Workload, result: Result) -> Iterator[list[str]]:
    for index, target in enumerate(workload.targets):
        try:
            ratios = [target.ratio(run) for run in result.runs]
        except KeyError as missing:
            sys.exit(f"The runs of workload {workload.name} have no {missing}. Measure it again.")
        title = "" if index else f"**{workload.name}** {workload.title}"
        yield [title, target.name, number(median(ratios)), spread(ratios), *verdict(target, ratios)]


def targets_table(measured: Measured, aligned: bool = False) -> str:
    header = "Workload", "Measure", "Median", "Range", "Target", "Met in every run"
    return table(header, [row for pair in measured for row in target_rows(*pair)], aligned)


def contender_row(name: str, runs: Sequence[Figures]) -> list[str]:
    def values(figure: str) -> list[float]:
        found = [getattr(figures, figure) for figures in runs]
        return [value for value in found if value is not None and not isnan(value)]

    def middle(figure: str, units: Units) -> str:
        return number(median(values(figure)), units) if values(figure) else ""

    notes = [f"{number(median(run[key] for run in runs))} {key}" for key in runs[0].other]
    if private := middle("private_bytes", BYTES):
        notes.append(f"{private} private")
    return [
        name,
        middle("rows_per_second", RATES),
        *(middle(figure, TIMES) for figure in ("p50", "p99", "p999")),
        number(max(values("max")), TIMES) if values("max") else "",
        spread(values("p50"), TIMES) if values("p50") else "",
        ", ".join(notes),
    ]


def figures_table(result: Result, aligned: bool = False) -> str:
    header = "", "Rows/s", "p50", "p99", "p99.9", "Maximum", "Range of p50", ""
    rows = [contender_row(name, [run[name] for run in result.runs]) for name in result.runs[0]]
    return table(header, rows, aligned)


def for_terminal(measured: Measured) -> str:
    parts = [
        f"{w.name}: {w.title}\n{figures_table(result, aligned=True)}" for w, result in measured
    ]
    return "\n\n".join([*parts, targets_table(measured, aligned=True)])
