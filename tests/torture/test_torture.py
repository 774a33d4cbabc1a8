import re
import subprocess
import sys
from pathlib import Path

from programs import LONG, rust


def test_no_promise_breaks_under_random_kills_and_stops(start):
    kills = 10_000 if LONG else 300
    options = f"--seed 1 --kills {kills} --timed-kills 3 --timed-rows 1000".split()
    command = [sys.executable, Path(__file__).with_name("run.py"), *options]
    torture = start([*command, "--worker", *rust("torture-worker")], stdout=subprocess.PIPE)
    report, _ = torture.communicate()
    print(report)
    assert torture.returncode == 0
    inside_commits = re.search(rf"no violation in {kills:,} kills \(([\d,]+) known", report)[1]
    assert inside_commits != "0"
    for language in ("rust", "python", "node"):
        assert re.search(rf"{language}: .*write [1-9]", report)
