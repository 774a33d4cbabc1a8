import subprocess
import sys
import textwrap

import pytest

import ticktable as tt


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    path = tmp_path / "store"
    monkeypatch.setenv("TICKTABLE_DIR", str(path))
    return path


@pytest.fixture
def quotes():
    """A keyed table at version 1, with the rows A and B."""
    table = tt.create(
        "quotes", {"symbol": "string", "bid": "double", "size": "int64"}, key="symbol"
    )
    table.upsert([{"symbol": "A", "bid": 1.5, "size": 10}, {"symbol": "B", "bid": 2.5, "size": 20}])
    return table


@pytest.fixture
def start():
    """Starts a script in another interpreter, with `tt` imported."""
    started = []

    def start(script, *arguments):
        code = "import sys, ticktable as tt\n" + textwrap.dedent(script)
        command = [sys.executable, "-u", "-c", code, *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def run(start):
    """Runs a script to a clean end, and gives what it printed."""

    def run(script, *arguments):
        process = start(script, *arguments)
        output, errors = process.communicate(timeout=120)
        assert (process.returncode, errors) == (0, "")
        return output.strip()

    return run
