"""Runs an order book through three processes, and checks that they agree.

Rust publishes the book, Python derives the best bid and offer, and Node shows them live.
"""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

HERE = Path(__file__).resolve().parent
GENERATED_EVENTS = 150_000

Figures = dict[str, Any]
# The figures at each checkpoint, by the way in which they were read.
Readings = dict[str, dict[str, Figures]]


class DemoError(Exception):
    """The demo cannot go on."""


class Pipeline(ExitStack):
    """Processes that share a scratch store. Leaving it ends them and removes the store."""

    def __init__(self) -> None:
        super().__init__()
        scratch = tempfile.TemporaryDirectory(prefix="ticktable-demo-", dir="/dev/shm")
        self.store = Path(self.enter_context(scratch))
        self.processes: dict[str, subprocess.Popen[str]] = {}

    def start(self, name: str, *command: object, stderr: IO[str] | None = None) -> IO[str]:
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, "TICKTABLE_DIR": str(self.store)},
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            # Ctrl-C then reaches this process alone, which ends the others quietly.
            start_new_session=True,
        )
        self.processes[name] = self.enter_context(process)
        self.callback(process.kill)
        assert process.stdout
        return process.stdout

    def wait_for(self, name: str) -> None:
        """Waits until one process has ended, or any has failed."""
        while True:
            statuses = {other: process.poll() for other, process in self.processes.items()}
            for other, status in statuses.items():
                if status:
                    raise DemoError(f"{other} failed with status {status}")
            if statuses[name] == 0:
                return
            time.sleep(0.05)

    def result(self, name: str, output: IO[str]) -> Any:
        """The next line that a process prints, as JSON."""
        line = output.readline()
        if not line:
            self.wait_for(name)
        return json.loads(line)


def replay(pipeline: Pipeline, options: argparse.Namespace) -> Readings:
    rust, every, feed = options.publisher, options.checkpoint_every, options.feed
    pipeline.start("Rust", rust, "create")
    pipeline.wait_for("Rust")
    python = pipeline.start("Python", sys.executable, HERE / "best_quotes.py", every)
    pipeline.result("Python", python)
    node = pipeline.start("Node", "node", HERE / "ticker.mjs", every, stderr=sys.stdout)
    pipeline.result("Node", node)

    if feed is None:
        feed = pipeline.store / "generated.csv"
        with feed.open("w") as file:
            generate = [sys.executable, str(HERE / "generate.py"), str(GENERATED_EVENTS)]
            subprocess.run(generate, stdout=file, check=True)
    print(f"{feed.name} -> Rust -> [orders] -> Python -> [quotes] -> Node\n", flush=True)
    pace = ["--rate", options.rate] if options.rate else []
    pipeline.start("Rust", rust, "publish", "--tag-every", every, *pace, "--", feed)
    pipeline.wait_for("Rust")

    from_python, from_node = pipeline.result("Python", python), pipeline.result("Node", node)
    return {
        "Rust snapshot": pipeline.result("Rust", pipeline.start("Rust", rust, "audit")),
        "Python snapshot": from_python["snapshot"],
        "Node snapshot": from_node["snapshot"],
        "Python replica": from_python["replica"],
        "Node quote": from_node["quote"],
    }


def compare(readings: Readings) -> None:
    """Prints every reading, and fails if any differs from Rust's."""
    line = "{:>11}  {:<15} {:>11} {:>7} {:>19} {:>10} {:>10}".format
    print()
    print(line("After event", "Read by", "Live orders", "Bids", "Sum of volume", "Bid", "Ask"))
    reference = readings["Rust snapshot"]
    differing = []
    for event in sorted(reference, key=int):
        for reader, checkpoints in readings.items():
            figures = checkpoints[event]
            print(line(f"{int(event):,}", reader, *cells(figures)))
            if not figures.items() <= reference[event].items():
                differing.append(f"{reader} after event {event}")
        print()
    if differing:
        raise DemoError(f"these differ from the Rust snapshot: {', '.join(differing)}")
    print("Rust, Python and Node agree at every checkpoint.")


def cells(figures: Figures) -> list[str]:
    prices = figures["best_bid"], figures["best_ask"]
    best = ["-" if price is None else str(float(price)) for price in prices]
    if "orders" not in figures:
        return ["", "", "", *best]
    volume = Decimal(figures["volume_e8"]).scaleb(-8)
    return [f"{figures['orders']:,}", f"{figures['bids']:,}", f"{volume:.8f}", *best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publisher", required=True, help="the built order-book program")
    parser.add_argument("--feed", type=Path, help="order events as CSV (default: generated)")
    parser.add_argument("--rate", type=int, default=15_000, help="events a second; 0 is unpaced")
    parser.add_argument("--checkpoint-every", type=int, default=100_000, metavar="EVENTS")
    options = parser.parse_args()

    for stop in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    try:
        with Pipeline() as pipeline:
            compare(replay(pipeline, options))
    except (DemoError, OSError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
