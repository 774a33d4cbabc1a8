"""`ticktable sql`: its output, its files and its limits."""

import io
import json
import os
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest
from asking import refused, rows
from programs import LONG, PATIENCE_SECONDS

import ticktable as tt


def attempt(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run(["ticktable", "sql", *arguments], timeout=PATIENCE_SECONDS, **options)


def output(*arguments, **options):
    result = attempt(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def complaint(*arguments, **options):
    result = attempt(*arguments, **options)
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


def test_rows_come_in_each_format_of_dump():
    tt.create("t", {"id": [1, 2], "s": ["=a,b", None]})
    query = "SELECT * FROM t JOIN (SELECT id FROM t) u ON t.id = u.id ORDER BY 1"
    expected = [{"id": 1, "s": "=a,b", "id_1": 1}, {"id": 2, "s": None, "id_1": 2}]
    assert output(query) == b'id,s,id_1\n1,"=a,b",1\n2,,2\n'
    assert b"'=a,b" in output(query, "--spreadsheet")
    assert json.loads(output(query, "--format", "json")) == expected
    assert pa.ipc.open_stream(output(query, "--format", "arrow")).read_all().to_pylist() == expected
    parquet = io.BytesIO(output("-", "--format", "parquet", input=query.encode()))
    assert pyarrow.parquet.read_table(parquet, use_threads=False).to_pylist() == expected
    assert output("SELECT * FROM t WHERE id = $1", "--param", "-3") == b"id,s\n"


def test_a_write_says_what_it_did_and_a_failure_stops_the_script():
    result = attempt("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2)")
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"INSERT 2\n")
    assert "division by zero" in complaint("SELECT 1 / (n - 1) FROM t; DELETE FROM t")
    assert "syntax error" in complaint("DELETE FROM t; SELEKT 1")
    assert "--spreadsheet" in complaint("DELETE FROM t", "--spreadsheet", "--format", "json")
    assert "no statement" in complaint("-- nothing")
    assert len(tt.open("t")) == 2


def test_a_terminal_gets_a_table_and_no_control_characters():
    tt.create("t", {"name\x1b": ["a\x1b[2J\nb", "日本", None], "n": [1, 200, None]})
    master, slave = os.openpty()
    with open(master, "rb", buffering=0) as screen, open(slave, "wb") as terminal:
        attempt("SELECT * FROM t", stdout=terminal)
        shown = b""
        while not shown.endswith(b"rows)\r\n"):
            shown += screen.read(4096)
        refusal = attempt("DELETE FROM t RETURNING *", "--format", "arrow", stdout=terminal)
    assert shown.decode().splitlines() == [
        r"name\u{1b}        n",
        r"-------------  ----",
        r"a\u{1b}[2J\nb     1",
        r"日本            200",
        r"NULL           NULL",
        r"(3 rows)",
    ]
    assert b"not written to a terminal" in refusal.stderr
    assert "\x1b" not in complaint('SELECT nope FROM t, (SELECT 1 AS "\x1b")')
    assert len(tt.open("t")) == 3


def test_a_closed_pipe_ends_an_endless_query_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    result = attempt("SELECT * FROM generate_series(1, 1000000000000)", stdout=writing)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_table_joins_files_as_people_save_them():
    tt.create("quotes", {"symbol": ["ABC", "XYZ"], "bid": [10.5, 7.0]}, key="symbol")
    Path("list.csv").write_text("Symbol;Zip;Lot;Day\r\nABC;01234;1,5;01/02/2024\r\n", "utf-16")
    pyarrow.parquet.write_table(pa.table({"symbol": ["ABC"], "tags": [["a"]]}), "tags.parquet")
    query = """SELECT zip, lot * bid AS value, day, t.tags[1] AS tag FROM quotes q
               JOIN 'list.csv' l ON l."Symbol" = q.symbol JOIN 'tags.parquet' t ON true"""
    assert "--date-order" in complaint(query)
    assert output(query, "--date-order", "dmy") == b"Zip,value,Day,tag\n01234,15.75,2024-02-01,a\n"
    assert rows("CREATE TABLE tags AS SELECT * FROM 'tags.parquet'") == [(1, None)]
    refused("SELECT * FROM 'missing.csv'", "no file", tt.NotFound)


def test_no_statement_writes_a_file_or_changes_a_setting():
    Path("in.csv").write_text("n\n1\n")
    for statement in [
        "COPY (SELECT 1) TO 'out.csv'",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO 'out.csv'",
        "CREATE EXTERNAL TABLE t (n INT) STORED AS TEXTFILE LOCATION 'in.csv'",
        "SET datafusion.runtime.memory_limit = '1T'",
    ]:
        refused(statement, "supported|nothing else")
    assert (os.listdir(), tt.tables()) == (["in.csv"], [])


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT value FROM generate_series(1, 5000000) ORDER BY value % 1000",
        "SELECT count(DISTINCT value) FROM generate_series(1, 5000000)",
        "INSERT INTO t SELECT * FROM generate_series(1, 5000000)",
        "SELECT repeat('ab', 100000000)",
        "SELECT lpad('a', value * 100000) FROM generate_series(1, 100)",
        "SELECT range(100000000)",
        "SELECT range(TIMESTAMP '2024-01-01', TIMESTAMP '2025-01-01', INTERVAL '1 second')",
    ],
)
def test_a_query_stops_at_the_memory_limit(statement):
    table = tt.create("t", {"n": "int64"})
    assert "memory limit" in complaint(statement, "--query-memory", "1MiB")
    assert table.version == 0


def test_a_statement_past_a_limit_is_refused_and_one_within_it_runs():
    doubling = (f"t{n + 1} AS (SELECT * FROM t{n} UNION ALL SELECT * FROM t{n})" for n in range(15))
    for statement, cause in [
        ("SELECT '" + "x" * (4 << 20) + "'", "limit is 4194304"),
        ("SELECT " + "(" * 1000 + "1" + ")" * 1000, "limit of 64 levels"),
        ("SELECT 1" + " + 1" * 10_000, "limit of 1000"),
        ("SELECT 1, 2" + " UNION SELECT 1, 2" * 2000, "limit of 1000"),
        ("SELECT 1 FROM " + ", ".join(["t"] * 300), "limit of 256"),
        (f"WITH t0 AS (SELECT 1), {', '.join(doubling)} SELECT * FROM t15", "limit of 10000"),
        ("SELECT $70000", r"\$1 to \$65535"),
    ]:
        refused(statement, cause)
    terms = 990 if LONG else 100
    assert rows("SELECT 1" + " + 1" * terms) == [(terms + 1,)]
    assert rows("SELECT * FROM (" * 60 + "SELECT 1" + ")" * 60) == [(1,)]
    assert rows(f"SELECT 5 IN ({', '.join(map(str, range(3000)))})") == [(True,)]
