"""The table of results, as Markdown."""

from collections.abc import Iterator, Sequence
from statistics import median

from .workload import Figures, Run, Target, Workload

HEADER = ["", "p50", "p99", "p99.9", "Rows/s", "Private", "Ratio", "Spread", "Target"]
TIME_UNITS = [(1e9, " s"), (1e6, " ms"), (1e3, " µs"), (1, " ns")]
RATE_UNITS = [(1e6, " M"), (1e3, " k"), (1, "")]
BYTE_UNITS = [(1e6, " MB"), (1e3, " kB"), (1, " B")]


def number(value: float, units: Sequence[tuple[float, str]] = ((1, ""),)) -> str:
    """Three significant digits, in the largest unit that fits."""
    value = float(f"{value:.3g}")
    size, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{value / size:g}{unit}"


def spread(values: Sequence[float], units: Sequence[tuple[float, str]] = ((1, ""),)) -> str:
    return f"{number(min(values), units)} to {number(max(values), units)}"


def contender_row(name: str, runs: Sequence[Figures]) -> list[str]:
    def middle(figure: str, units: Sequence[tuple[float, str]]) -> str:
        values = [getattr(figures, figure) for figures in runs]
        return "" if None in values else number(median(values), units)

    times = [middle(figure, TIME_UNITS) for figure in ("p50", "p99", "p999")]
    others = [middle("rows_per_second", RATE_UNITS), middle("private_bytes", BYTE_UNITS)]
    return [name, *times, *others, "", spread([figures.p50 for figures in runs], TIME_UNITS), ""]


def target_row(target: Target, runs: Sequence[Run]) -> list[str]:
    ratios = [target.ratio(run) for run in runs]
    bound = f"≥ {target.at_least:g}" if target.at_least > 0 else f"≤ {target.at_most:g}"
    verdict = "met" if target.at_least <= median(ratios) <= target.at_most else "**missed**"
    blanks = [""] * 5
    return [
        f"*{target.name}*",
        *blanks,
        number(median(ratios)),
        spread(ratios),
        f"{bound}: {verdict}",
    ]


def rows(workload: Workload, runs: Sequence[Run]) -> Iterator[list[str]]:
    yield [f"**{workload.name}: {workload.title}**", *[""] * (len(HEADER) - 1)]
    for name in workload.contenders:
        yield contender_row(name, [run[name] for run in runs])
    for target in workload.targets:
        yield target_row(target, runs)


def markdown(results: Sequence[tuple[Workload, Sequence[Run]]]) -> str:
    body = [row for workload, runs in results for row in rows(workload, runs)]
    widths = [max(map(len, column)) for column in zip(HEADER, *body, strict=True)]
    lines = [HEADER, ["-" * width for width in widths], *body]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
