"""The programs and the data of the tests across processes, and ways to wait for them."""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event

ROOT = Path(__file__).resolve().parent.parent
ORDER_BOOK = ROOT / "examples" / "order_book"
BITSTAMP = ROOT.parent / "shared" / "data" / "bitstamp" / "orders-2026-05-02.csv.gz"
LONG = os.environ.get("TICKTABLE_LONG") == "1"
PATIENCE_SECONDS = 120


def rust(name):
    program = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / name
    assert program.exists(), f"{name} is not built; run `make dev`"
    return [program]


def command(*words):
    """A line of the `ticktable` command."""
    return [str(word) for word in (*rust("ticktable"), *words)]


def completed(line, text=True, **options):
    """Runs any program to its end, and keeps its status and what it printed."""
    return subprocess.run(line, capture_output=True, text=text, timeout=PATIENCE_SECONDS, **options)


def output_of(line, **options):
    """What a program that must succeed prints."""
    result = completed(line, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def attempt(*words, **options):
    """Runs the `ticktable` command, which may fail."""
    return completed(command(*words), **options)


def anonymous(member):
    """A member of a tar file, with no trace of who wrote it or when."""
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def peer(language, name):
    """The command for a program in `peers/`."""
    if language == "rust":
        return rust(name.replace("_", "-"))
    interpreter, extension = {"python": (sys.executable, "py"), "node": ("node", "mjs")}[language]
    return [interpreter, ROOT / "tests" / "peers" / f"{name}.{extension}"]


def examples(page, language):
    """The blocks in one language of a page in `docs/`, as one program."""
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert found, f"{page} has no {language} example"
    return "\n".join(found)


def shell(script, folder):
    """Runs a script in which `ticktable` is the command that was built."""
    env = os.environ | {"PATH": f"{rust('ticktable')[0].parent}:{os.environ['PATH']}"}
    return completed(["bash", "-euo", "pipefail", "-c", script], cwd=folder, env=env)


def eventually(condition, describe=lambda: ""):
    """Waits until `condition()` is true, and returns it. A failure shows `describe()`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"the condition never came true\n{describe()}"
        time.sleep(0.01)
    return outcome


def settles(read, expected):
    """Waits until `read()` gives what is expected, and otherwise shows how it differs."""
    with suppress(AssertionError):
        eventually(lambda: read() == expected)
    found = read()
    assert found == expected, f"{found}\nis not\n{expected}"


@contextmanager
def ticking(commit, pause_seconds=0.03):
    """Calls `commit` with 1, 2, 3 and so on, from another thread. Its error fails the test."""
    stop = Event()

    def run():
        tick = 0
        while not stop.wait(pause_seconds):
            tick += 1
            commit(tick)

    with ThreadPoolExecutor(1) as thread:
        writer = thread.submit(run)
        try:
            yield
        finally:
            stop.set()
        writer.result()
