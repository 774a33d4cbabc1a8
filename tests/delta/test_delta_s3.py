"""An object store, played by moto on loopback."""

import os
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path

import pytest
from lakes import bag, history, numbers, read, refusal, run

import ticktable as tt

URL = "s3://bucket/lake"
SECRET = "not-a-real-secret"
# In a process of its own, since deltalake holds the interpreter's lock while it reads.
SERVER = """
from signal import pause
from moto.server import ThreadedMotoServer

server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
print(server.get_host_and_port()[1], flush=True)
pause()
"""


@pytest.fixture
def settings(monkeypatch, start):
    return serve_bucket(monkeypatch, start)


def serve_bucket(monkeypatch, start):
    """With an endpoint and credentials given, the client looks for neither."""
    for name in list(os.environ):
        if name.upper().startswith("AWS_") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    server = start([sys.executable, "-c", SERVER], stdout=subprocess.PIPE)
    host, port = "127.0.0.1", int(server.stdout.readline())
    endpoint = f"http://{host}:{port}"
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", endpoint)
    connection = HTTPConnection(host, port)
    connection.request("PUT", "/bucket")
    assert connection.getresponse().status == 200
    connection.close()
    return {
        "aws_endpoint_url": endpoint,
        "aws_allow_http": "true",
        "aws_region": "us-east-1",
        "aws_access_key_id": "not-a-real-id",
        "aws_secret_access_key": SECRET,
    }


def flags(settings):
    return [f"--option={name}={value}" for name, value in settings.items()]


def from_environment(settings, monkeypatch):
    """The same, with each secret in a variable."""
    secrets = [name for name in settings if "access_key" in name]
    for name in secrets:
        monkeypatch.setenv(f"TEST_{name}", settings[name])
    return settings | {name: f"env:TEST_{name}" for name in secrets}


def test_a_table_goes_to_s3_and_back_and_no_secret_is_stored(settings, monkeypatch, store):
    log = tt.create("log", {"n": "int64"}, keep_rows=2)
    for n in range(3):
        log.append({"n": n})
        run("dump", "log", URL, *flags(settings))
    with pytest.raises(tt.InvalidData, match="give it as aws_access_key_id=env:VARIABLE"):
        history("log")

    indirect = from_environment(settings, monkeypatch)
    log.append({"n": 3})
    run("dump", "log", URL, *flags(indirect))
    assert sorted(numbers(history("log"))) == list(range(4))
    assert sorted(numbers(read(URL, storage_options=settings))) == list(range(4))
    run("load", "back", URL, *flags(indirect))
    assert bag(tt.open("back")) == {(2,): 1, (3,): 1}

    assert SECRET not in refusal("dump", "log", f"s3://{SECRET}/lake", *flags(settings))
    [registry] = Path(store).glob(".delta/*.tick")
    assert SECRET.encode() not in registry.read_bytes()


def test_one_query_reads_histories_from_two_buckets_of_one_name(monkeypatch, start):
    for name, rows in {"here": range(3), "there": range(3, 6)}.items():
        settings = from_environment(serve_bucket(monkeypatch, start), monkeypatch)
        log = tt.create(name, {"n": "int64"}, keep_rows=1)
        # The first two come to a file of their own, which expires whole.
        for batch in [], rows[:2], rows[2:]:
            for n in batch:
                log.append({"n": n})
            run("dump", name, URL, *flags(settings))
    both = tt.sql("SELECT n FROM history('here') UNION ALL SELECT n FROM history('there')")
    assert sorted(numbers(both)) == list(range(6))
