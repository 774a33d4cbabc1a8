"""Measures ticktable beside its peers, and prints the results as a Markdown table."""

import argparse
import importlib
import os
import pkgutil
import platform
import re
import signal
import sys
from pathlib import Path

from . import workloads
from .process import MeasurementError, measure
from .report import markdown
from .workload import Run, Workload


def find_workloads() -> dict[str, Workload]:
    modules = pkgutil.iter_modules(workloads.__path__, f"{workloads.__name__}.")
    found = [importlib.import_module(module.name).WORKLOAD for module in modules]
    return {workload.name: workload for workload in found}


def run_once(workload: Workload, index: int, quick: bool) -> Run:
    # Every other run goes backwards, so that a drift in the machine favours nobody.
    order = list(workload.contenders)[:: -1 if index % 2 else 1]
    run = {}
    for name in order:
        print(f"workload {workload.name}, run {index + 1}: {name}", file=sys.stderr)
        run[name] = measure(workload.contenders[name], quick)
    return run


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}"
    )


def main() -> None:
    known = find_workloads()
    parser = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    parser.add_argument("--only", default="", help=f"some of {','.join(known)}")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that all works")
    options = parser.parse_args()
    chosen = options.only.replace(",", " ").split() or list(known)
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"no workload {unknown[0]}; choose from {', '.join(known)}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")

    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    results = []
    try:
        for workload in (known[name] for name in chosen):
            runs = [run_once(workload, index, options.quick) for index in range(options.runs)]
            results.append((workload, runs))
    except MeasurementError as error:
        sys.exit(f"That measurement failed: {error}")
    finally:
        if results:
            print(f"\n{markdown(results)}\n\nMedians of {options.runs} runs on {machine()}.")
    if options.quick:
        print("These were quick runs at a twentieth of the stated sizes: the figures mean little.")


if __name__ == "__main__":
    main()
