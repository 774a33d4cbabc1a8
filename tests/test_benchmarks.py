"""The benchmark runner, on the workloads that need no release build and no server."""

import json
import os
import subprocess
import sys

from programs import ROOT


def run_benches(target, *arguments):
    """The cells of each row of the tables that the runner prints."""
    output = subprocess.run(
        [sys.executable, "-m", "benches", *arguments],
        cwd=ROOT,
        env=os.environ | {"CARGO_TARGET_DIR": str(target)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()]


def test_a_quick_run_passes_its_checks_and_saves_nothing(tmp_path):
    rows = run_benches(tmp_path, "--quick", "--runs", "1", "--only", "12,13,15,idle")
    titles = [row[0].split()[0] for row in rows if row and row[0].startswith("**")]
    assert titles == ["**12**", "**13**", "**15**", "**idle**"]
    assert not list(tmp_path.iterdir())


def test_a_target_that_one_run_misses_is_not_met(tmp_path):
    lines = [
        {"workload": "1", "machine": "any", "run": run, "contender": name, "p50": p50, "p99": 1000}
        for run, ours in enumerate([300, 600, 400])
        for name, p50 in [("ticktable", ours), ("iceoryx2", 1000)]
    ]
    (tmp_path / "bench").mkdir()
    (tmp_path / "bench" / "1.jsonl").write_text("\n".join(map(json.dumps, lines)))
    *_, p50, p99 = run_benches(tmp_path, "--report")
    assert p50[2:] == ["0.4", "0.3 to 0.6", "≤ 0.5", "**no**, 2 of 3"]
    assert p99[2:] == ["1", "", "≤ 1", "yes, 3 of 3"]
