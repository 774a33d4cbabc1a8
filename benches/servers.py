"""The Redis server. It listens on a Unix socket alone, and ends with its measurement."""

import shutil
import subprocess
import time
from pathlib import Path

from .process import ROOT, check
from .workload import Job

INSTALLED = ROOT / ".venv" / "redis" / "bin"


def start_redis(job: Job) -> Path:
    """Starts a server with no persistence, and gives its socket."""
    program = shutil.which("redis-server", path=INSTALLED) or shutil.which("redis-server")
    check(program, "there is no redis-server; benches/install-redis.sh installs one")
    socket = job.directory / "redis"
    options = ["--port", "0", "--unixsocket", str(socket), "--save", ""]
    command = [str(program), *options]
    server = subprocess.Popen(command, cwd=job.directory, stdout=subprocess.DEVNULL)
    while not socket.exists():
        check(server.poll() is None, "redis-server did not start")
        time.sleep(0.01)
    return socket
