"""psql, with its commands that describe tables."""

import re
import signal
import subprocess

from programs import PATIENCE_SECONDS
from sql_clients import client_environment, rows_of

import ticktable as tt


def cells(output):
    """The rows of psql's tables, headings included."""
    lines = (line for line in output.splitlines() if "|" in line)
    return [[cell.strip() for cell in line.split("|")] for line in lines]


def test_each_statement_gets_its_tag(server):
    output = server.psql(
        "CREATE TABLE t (id bigint PRIMARY KEY, name text)",
        "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, NULL)",
        "UPDATE t SET name = 'z' WHERE id > 1; DELETE FROM t WHERE id = 2",
        "CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n FROM t",
        "DROP MATERIALIZED VIEW v",
    )
    assert output.splitlines() == [
        "CREATE TABLE",
        "INSERT 0 3",
        "UPDATE 2",
        "DELETE 1",
        "CREATE MATERIALIZED VIEW",
        "DROP MATERIALIZED VIEW",
    ]
    assert rows_of(tt.open("t")) == [(1, "a"), (3, "z")]


def test_columns_have_the_names_that_postgres_gives(server, quotes):
    output = server.psql("SELECT count(*), max(bid)::int, 1, 1, min(symbol) AS first FROM quotes")
    assert cells(output) == [
        ["count", "max", "?column?", "?column?", "first"],
        ["2", "10", "1", "1", "ABC"],
    ]


def test_tables_and_views_are_listed(server, quotes):
    server.psql("CREATE MATERIALIZED VIEW best AS SELECT max(bid) AS bid FROM quotes")
    view, table = ["public", "best", "materialized view"], ["public", "quotes", "table"]

    def listed(command):
        return [row[:3] for row in cells(server.psql(command))[1:]]

    assert listed("\\d") == [view, table]
    assert listed("\\dt") == listed("\\dt+ quo*") == [table]
    assert listed("\\dm") == [view]
    assert listed("\\di") == [["public", "quotes_pkey", "index"]]
    assert listed("\\dn") == [["public", "ticktable"]]
    assert listed("\\l") == [["ticktable", "ticktable", "UTF8"]]
    described = server.psql("\\d+ best")
    assert 'Materialized view "public.best"' in described
    assert "SELECT max(bid) AS bid FROM quotes" in described


def test_a_table_is_described_with_its_types_and_its_key(server):
    columns = {
        "Venue": "string",
        "id": "uint64",
        "price": "decimal128(12, 4)",
        "at": "timestamp[us, tz=UTC]",
        "exactly": "timestamp[ns]",
        "sizes": "list<item: int32>",
    }
    tt.create("Orders", columns, key=["id", "Venue"])
    output = server.psql('\\d "Orders"')
    assert cells(output)[1:] == [
        ["Venue", "text", "", "not null", ""],
        ["id", "numeric", "", "not null", ""],
        ["price", "numeric(12,4)", "", "", ""],
        ["at", "timestamp with time zone", "", "", ""],
        ["exactly", "text", "", "", ""],
        ["sizes", "integer[]", "", "", ""],
    ]
    assert '"Orders_pkey" PRIMARY KEY, hash (id, "Venue")' in output


def test_copy_writes_a_file_of_the_client(server, quotes, tmp_path):
    quotes.upsert({"symbol": ["", 'a,"b"\n'], "bid": [1.0, 2.0]})
    path = tmp_path / "quotes.csv"
    server.psql(f"\\copy (SELECT * FROM quotes ORDER BY bid) TO '{path}' CSV HEADER")
    assert path.read_text() == 'symbol,bid,size\n"",1,\n"a,""b""\n",2,\nXYZ,7,\nABC,10.5,100\n'


def test_changes_show_as_they_come_until_control_c(server, quotes, start):
    command = ["stdbuf", "-oL", *server.psql_command("COPY (SUBSCRIBE quotes) TO STDOUT")]
    psql = start(command, env=client_environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert [psql.stdout.readline() for _ in range(4)][-1] == "1\tcommit\t\\N\t\\N\t\\N\n"
    quotes.upsert({"symbol": "NEW", "bid": 1.25})
    assert psql.stdout.readline() == "2\tinsert\tNEW\t1.25\t\\N\n"
    psql.send_signal(signal.SIGINT)
    assert re.search("ERROR: .* cancelled", psql.communicate(timeout=PATIENCE_SECONDS)[1])
