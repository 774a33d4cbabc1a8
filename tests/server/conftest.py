import subprocess
import sys
from pathlib import Path

import pydeephaven
import pytest
from programs import rust
from serving import Server


@pytest.fixture
def serve(start, monkeypatch):
    """Starts a server on the test's store, on a free port unless the flags name one."""
    monkeypatch.delenv("TICKTABLE_TOKEN", raising=False)

    def serve(*flags, **options):
        port = [] if "--port" in flags else ["--port", "0"]
        command = [*rust("ticktable-server"), "serve", *port, *map(str, flags)]
        process = start(command, stdout=subprocess.PIPE, **options)
        url = process.stdout.readline().strip()
        assert url, "the server did not start"
        return Server(process, url)

    return serve


@pytest.fixture
def server(serve):
    return serve("--anonymous")


@pytest.fixture(scope="module")
def deephaven(tmp_path_factory):
    """A session with a real Deephaven server, whose `run_script` runs Python inside it."""
    directory = tmp_path_factory.mktemp("deephaven")
    command = [sys.executable, Path(__file__).with_name("run_deephaven.py"), directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            port = process.stdout.readline()
            assert port, f"Deephaven did not start; it needs Java 17, and logs to {directory}"
            with pydeephaven.Session("127.0.0.1", int(port)) as session:
                yield session
        finally:
            process.kill()
