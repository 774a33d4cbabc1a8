import subprocess

import pytest
from programs import rust
from serving import TOKEN
from sql_clients import SqlServer

import ticktable as tt


@pytest.fixture
def serve(start, monkeypatch):
    """Starts a server with both ports, behind the tests' token unless it is anonymous."""
    monkeypatch.setenv("TICKTABLE_TOKEN", TOKEN)

    def serve(*flags, **options):
        command = [*rust("ticktable-server"), "serve", "--port", "0", "--pg-port", "0"]
        process = start([*command, *map(str, flags)], stdout=subprocess.PIPE, **options)
        url, postgres_url = (process.stdout.readline().strip() for _ in range(2))
        assert postgres_url, "the server did not start"
        return SqlServer(process, url, postgres_url)

    return serve


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def db(server):
    """A psycopg connection with autocommit."""
    with server.connect(autocommit=True) as connection:
        yield connection


@pytest.fixture
def quotes(store):
    table = tt.create(
        "quotes", {"symbol": "string", "bid": "float64", "size": "int32"}, key="symbol"
    )
    table.upsert({"symbol": ["ABC", "XYZ"], "bid": [10.5, 7.0], "size": [100, None]})
    return table
