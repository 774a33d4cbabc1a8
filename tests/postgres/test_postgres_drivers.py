"""node-postgres and the JDBC driver. Each checks what it reads, in a zone other than UTC."""

import os
from pathlib import Path

import pytest
from sql_clients import HERE, run

import ticktable as tt

JDBC_JAR = Path(os.environ.get("POSTGRES_JDBC_JAR", "/usr/share/java/postgresql.jar"))


@pytest.fixture(autouse=True)
def zone(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")


def test_node_postgres(server):
    run(["node", HERE / "node_client.mjs", server.postgres_url])
    assert len(tt.open("t")) == 25


def test_the_jdbc_driver(server):
    assert JDBC_JAR.exists(), "install libpostgresql-jdbc-java, or set POSTGRES_JDBC_JAR"
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", JDBC_JAR]
    run([*java, HERE / "JdbcClient.java", f"jdbc:{server.postgres_url}"])
    assert (len(tt.open("orders")), tt.open("orders").version) == (25, 1)
