"""Our server and Deephaven's, on loopback. Each ends with its measurement."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .process import ROOT, TARGET, check
from .workload import Job


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[str]
    port: int

    def session(self) -> Any:
        import pydeephaven

        return pydeephaven.Session("127.0.0.1", self.port)

    def cpu_ns(self) -> int:
        """The time that its present threads have run."""
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)


def start(*command: str | Path) -> Server:
    """Runs a server whose first line ends in its port."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
    assert process.stdout
    ports = re.findall(r"(\d+)/?$", process.stdout.readline())
    check(ports, f"{command[0]} did not start its server")
    return Server(process, int(ports[0]))


def start_ticktable(job: Job) -> Server:
    program = TARGET / "release" / "ticktable-server"
    return start(program, "serve", "--store", job.directory, "--port", "0", "--anonymous")


def start_deephaven(job: Job) -> Server:
    return start(sys.executable, ROOT / "tests" / "server" / "run_deephaven.py", job.directory)
