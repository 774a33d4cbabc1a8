"""The 22 queries of TPC-H, ad hoc, beside DataFusion on its own in-memory tables."""

import subprocess
import sys
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from ..process import ROOT, TARGET, check
from ..workload import Figures, Job, Target, Workload, ratio

REPEATS = 4
ENGINES = ("ticktable", "DataFusion")
OURS, PEER = (f"22 queries, {engine}" for engine in ENGINES)
TYPICAL = "ms, geometric mean"


def run_queries(job: Job) -> dict[str, Figures]:
    sys.path.append(str(ROOT / "tests"))
    tpch, generator = import_module("tpch"), [TARGET / "release" / "tpch"]
    tpch.load(job.directory, 0.01 if job.quick else 1, generator)
    queries = [tpch.query(number, generator) for number in tpch.PARAMETERS]
    repeats = 2 if job.quick else REPEATS
    command = [str(TARGET / "release" / "tpch-ad-hoc"), str(job.directory), str(repeats), *queries]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    check(output.returncode == 0, "a query failed, or its answers differ")
    times = np.loadtxt(output.stdout.splitlines())[:, 1:].reshape(len(queries), repeats, -1)
    medians = np.median(times[:, 1:], axis=1)
    return {
        engine: Figures(p50=float(each.sum()), other={TYPICAL: geometric_ms(each)})
        for engine, each in zip(ENGINES, medians.T, strict=True)
    }


def geometric_ms(times_ns: NDArray[np.float64]) -> float:
    return round(float(np.exp(np.log(times_ns).mean())) / 1e6, 2)


WORKLOAD = Workload(
    "21",
    "TPC-H at scale 1, ad hoc",
    {"22 queries": run_queries},
    [
        Target(
            "speed of all 22 ÷ DataFusion's",
            ratio("p50", PEER, OURS),
            at_least=0.9,
        ),
        Target("the same, by the geometric mean", ratio(TYPICAL, PEER, OURS), at_least=0.9),
    ],
    setup="""ticktable reads keyed tables in shared memory. DataFusion reads a private copy in its
    `MemTable`, in batches of 8,192 rows with a partition for each core. Both use every core, in one
    process and by turns. Each query is timed from its text to its last row, four times; the figure
    is the sum of the medians after the first. The answers are compared.""",
)
