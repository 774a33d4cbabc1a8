"""Raw figures, kept in JSON files so that workloads can be measured apart and reported together."""

import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isnan
from pathlib import Path
from statistics import median
from typing import Any

from .workload import Figures, Run


@dataclass(frozen=True)
class Result:
    """The runs of one workload."""

    machine: str
    runs: Sequence[Run]

    def median(self, name: str, contender: str) -> float:
        return median(run[contender][name] for run in self.runs)


Results = dict[str, Result]
"""By the name of the workload."""


def this_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {processor}, with Python {platform.python_version()}"


def present(figures: Figures) -> dict[str, Any]:
    numbers = asdict(figures)
    other = numbers.pop("other")
    kept = {name: round(n, 1) for name, n in numbers.items() if n is not None and not isnan(n)}
    return kept | ({"other": other} if other else {})


def save(path: Path, results: Mapping[str, Result]) -> None:
    """Writes a line for each contender in each run."""
    lines = (
        {"workload": workload, "machine": result.machine, "run": index, "contender": contender}
        | present(figures)
        for workload, result in results.items()
        for index, run in enumerate(result.runs)
        for contender, figures in run.items()
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(line, ensure_ascii=False)}\n" for line in lines))


def load(path: Path) -> Results:
    found: dict[tuple[str, str], dict[int, dict[str, Figures]]] = {}
    for line in map(json.loads, path.read_text().splitlines() if path.exists() else []):
        runs = found.setdefault((line.pop("workload"), line.pop("machine")), {})
        run, contender = runs.setdefault(line.pop("run"), {}), line.pop("contender")
        run[contender] = Figures(**line)
    return {name: Result(machine, list(runs.values())) for (name, machine), runs in found.items()}
