import subprocess
import sys
import tempfile
from contextlib import ExitStack

import pytest
from programs import BITSTAMP, ORDER_BOOK


@pytest.fixture
def store(monkeypatch):
    """An empty store, which is the default for the test and for the processes that it starts."""
    with tempfile.TemporaryDirectory(prefix="ticktable-test-", dir="/dev/shm") as directory:
        monkeypatch.setenv("TICKTABLE_DIR", directory)
        yield directory


@pytest.fixture
def start(store):
    """Starts a process that ends with the test at the latest."""
    with ExitStack() as processes:

        def start(command, **options):
            process = processes.enter_context(subprocess.Popen(command, text=True, **options))
            processes.callback(process.kill)
            return process

        yield start


@pytest.fixture(scope="session")
def generated_feed(tmp_path_factory):
    path = tmp_path_factory.mktemp("feed") / "generated.csv"
    path.write_bytes(subprocess.check_output([sys.executable, ORDER_BOOK / "generate.py", "25000"]))
    return path


@pytest.fixture
def bitstamp_feed():
    if not BITSTAMP.exists():
        pytest.skip(f"the Bitstamp feed {BITSTAMP.name} is not on this machine")
    return BITSTAMP
