"""Writes figures into the manual, between comments like `<!-- targets -->` and `<!-- end -->`."""

import re
from collections.abc import Sequence

from . import chart, headline, results
from .process import ROOT
from .report import Measured, figures_table, targets_table
from .results import Results
from .workload import Workload

PUBLISHED = ROOT / "benches" / "figures.jsonl"
CHART = ROOT / "docs" / "performance.svg"
PAGES = ROOT / "docs" / "performance.md", ROOT / "README.md"


def details(measured: Measured) -> str:
    return "\n\n".join(
        f"<details><summary><b>{workload.name}</b> {workload.title}</summary>\n\n"
        f"{' '.join(workload.setup.split())}\n\n{figures_table(result)}\n\n</details>"
        for workload, result in measured
    )


def publish(workloads: Sequence[Workload], fresh: Results) -> None:
    """A workload that has no fresh runs keeps those that were published before."""
    every = results.load(PUBLISHED) | fresh
    measured = [
        (workload, every[workload.name]) for workload in workloads if workload.name in every
    ]
    machines = " and on ".join(sorted({result.machine for _, result in measured}))
    parts = {
        "machine": f"Measured on {machines}. {headline.peers_ahead(every)}",
        "headline": headline.summary(every),
        "targets": targets_table(measured),
        "workloads": details(measured),
    }
    marked = re.compile(rf"<!-- ({'|'.join(parts)}) -->.*?<!-- end -->", re.DOTALL)
    for page in PAGES:
        text = marked.sub(
            lambda match: f"<!-- {match[1]} -->\n\n{parts[match[1]]}\n\n<!-- end -->",
            page.read_text(),
        )
        page.write_text(text)
    CHART.write_text(chart.draw(every))
    results.save(PUBLISHED, {workload.name: result for workload, result in measured})
