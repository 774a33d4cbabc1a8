"""The processes of a measurement."""

import contextlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .workload import Contender, Figures, Job

ROOT = Path(__file__).resolve().parent.parent
TMPFS = Path("/dev/shm")
TIME_LIMIT_SECONDS = 600
SPAWN = multiprocessing.get_context("spawn")


class MeasurementError(Exception):
    """A contender failed, hung or delivered wrong data."""


def check(condition: object, problem: str) -> None:
    if not condition:
        raise MeasurementError(problem)


def measure(contender: Contender, quick: bool) -> Figures:
    """Runs a contender in a fresh process group, and leaves no process or file of it behind."""
    directory = Path(tempfile.mkdtemp(prefix="ticktable-bench-", dir=TMPFS))
    receiver, sender = SPAWN.Pipe(duplex=False)
    process = SPAWN.Process(target=_lead_group, args=(contender, Job(directory, quick), sender))
    process.start()
    assert process.pid
    try:
        sender.close()
        check(receiver.poll(TIME_LIMIT_SECONDS), f"no result in {TIME_LIMIT_SECONDS} seconds")
        figures: Figures = receiver.recv()
        return figures
    except EOFError:
        raise MeasurementError("its process ended without a result") from None
    finally:
        process.kill()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
        shutil.rmtree(directory)
        # Peers name their shared memory after the directory.
        for segment in TMPFS.glob(f"{directory.name}*"):
            segment.unlink()


def _lead_group(contender: Contender, job: Job, results: Connection) -> None:
    os.setsid()
    os.set_inheritable(results.fileno(), False)
    results.send(contender(job))


def start_partner(partner: Callable[..., None], *arguments: object) -> None:
    """Runs `partner(ready, *arguments)` in a second process, and returns once it calls `ready`."""
    receiver, sender = SPAWN.Pipe(duplex=False)
    ready = partial(Connection.send, sender, None)
    SPAWN.Process(target=partner, args=(ready, *arguments), daemon=True).start()
    sender.close()
    receiver.recv()


def in_rust(
    workload: str, contender: str, job: Job, samples: int, rows: int = 0, batch_rows: int = 1
) -> NDArray[np.uint64]:
    """The nanoseconds of each sample that the `measure` program takes."""
    program = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "measure"
    words = program, workload, contender, job.directory, rows, samples, batch_rows
    command = [str(word) for word in words]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return np.frombuffer(output, dtype=np.uint64)
