"""psycopg 3: statements, parameters, cursors, errors and settings."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pytest
from sql_clients import refused, rows_of

import ticktable as tt


@pytest.mark.parametrize("prepare", [False, True])
def test_lookups_by_key_follow_the_table(db, quotes, prepare):
    def bid(symbol):
        bound = db.execute("SELECT bid FROM quotes WHERE symbol = %s", [symbol], prepare=prepare)
        literal = db.execute(f"SELECT bid FROM quotes WHERE symbol = '{symbol}'", prepare=False)
        found = bound.fetchall()
        assert literal.fetchall() == found
        assert literal.statusmessage == bound.statusmessage == f"SELECT {len(found)}"
        return found

    assert [bid("ABC"), bid("XYZ"), bid("none")] == [[(10.5,)], [(7.0,)], []]
    quotes.upsert({"symbol": "ABC", "bid": 11.0})
    assert bid("ABC") == [(11.0,)]
    tt.drop("quotes")
    tt.create("quotes", {"bid": [1.0], "symbol": ["none"]}, key="symbol")
    assert [bid("ABC"), bid("none")] == [[], [(1.0,)]]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_parameters_arrive_exactly(db, placeholder):
    values = {
        "bool": True,
        "int16": -5,
        "uint64": 2**64 - 1,
        "float64": 0.1,
        "decimal128(38, 10)": Decimal("-1234567890123456789012345678.0000000001"),
        "decimal128(10, 6)": Decimal("0.000012"),
        "string": "it's \\ é\n",
        "binary": b"\0\xff\\",
        "date32[day]": date(1969, 12, 31),
        "time64[us]": time(23, 59, 58, 7),
        "timestamp[us]": datetime(1999, 12, 31, 23, 59, 59, 999999),
        "timestamp[us, tz=Asia/Tokyo]": datetime(2024, 5, 2, 9, 0, tzinfo=UTC),
        "list<item: int64>": [1, None, 2**40],
        "list<item: string>": ["a,b", None, "NULL", "", '"\\'],
    }
    table = tt.create("t", {f"c{index}": name for index, name in enumerate(values)})
    insert = f"INSERT INTO t VALUES ({', '.join([placeholder] * len(values))})"
    db.execute(insert, list(values.values()))
    db.execute(insert, [None] * len(values))
    found = [list(row.values()) for row in table.snapshot().to_pylist()]
    assert found == [list(values.values()), [None] * len(values)]


def test_parameters_work_in_expressions(db, quotes):
    def one(query, *values):
        return db.execute(query, values).fetchone()[0]

    assert one("SELECT %s * %s", 30_000, 30_000) == 900_000_000
    assert one("SELECT %s", timedelta(days=2, microseconds=5)) == timedelta(days=2, microseconds=5)
    assert one("SELECT count(*) FROM quotes WHERE symbol = ANY(%s)", ["ABC", "none"]) == 1
    assert one("SELECT symbol FROM quotes ORDER BY bid LIMIT %s", 1) == "XYZ"


@pytest.mark.parametrize("kind", [Decimal, str])
def test_a_number_is_not_rounded_to_the_column_that_it_is_compared_with(db, kind):
    tt.create("t", {"price": "decimal128(6, 2)"}).append({"price": Decimal("1.01")})

    def count(operator, value):
        return db.execute(
            f"SELECT count(*) FROM t WHERE price {operator} %s", [kind(value)]
        ).fetchone()[0]

    assert [count("=", "1.01"), count("=", "1.009"), count(">", "1.009999999999999")] == [1, 0, 1]


def test_writes_count_their_rows_and_return_them(db, quotes):
    assert db.execute("UPDATE quotes SET size = %s", [1]).rowcount == 2
    cursor = db.execute("DELETE FROM quotes WHERE bid < %s RETURNING symbol", [8])
    assert (cursor.statusmessage, cursor.fetchall()) == ("DELETE 1", [("XYZ",)])
    assert rows_of(quotes) == [("ABC", 10.5, 1)]


def test_a_view_shows_the_connections_own_write(db, quotes):
    db.execute("CREATE MATERIALIZED VIEW total AS SELECT sum(size) AS size FROM quotes")
    for size in range(1, 6):
        db.execute("UPDATE quotes SET size = %s", [size])
        assert db.execute("SELECT size FROM total").fetchone() == (2 * size,)


@pytest.mark.parametrize("binary", [False, True])
def test_a_cursor_reads_one_version_a_part_at_a_time(server, binary):
    table = tt.create("t", {"n": list(range(20_000))})
    with server.connect() as db, db.cursor("part", binary=binary) as cursor:
        cursor.execute("SELECT n FROM t WHERE n >= %s ORDER BY n", [5])
        assert cursor.fetchmany(2) == [(5,), (6,)]
        table.replace({"n": [0]})
        assert db.execute("SELECT count(*) FROM t").fetchone() == (1,)
        assert [n for (n,) in cursor.fetchall()] == list(range(7, 20_000))


def test_errors_have_their_sqlstate_and_leave_the_connection_usable(db, quotes):
    for sqlstate, statement in [
        ("42601", "SELEC 1"),
        ("42P01", "SELECT * FROM missing"),
        ("42703", "SELECT missing FROM quotes"),
        ("42883", "SELECT missing(1)"),
        ("42P07", "CREATE TABLE quotes (a int)"),
        ("23505", "INSERT INTO quotes VALUES ('ABC', 1, 1)"),
        ("23502", "INSERT INTO quotes VALUES (NULL, 1, 1)"),
        ("22012", "SELECT size / 0 FROM quotes"),
        ("0A000", "COPY quotes FROM STDIN"),
        ("0A000", "BEGIN ISOLATION LEVEL SERIALIZABLE"),
        ("34000", "FETCH 1 FROM missing"),
        ("42704", "SHOW missing"),
    ]:
        for prepare in False, True:
            with refused(sqlstate):
                db.execute(statement, prepare=prepare)
    assert db.execute("SELECT count(*) FROM quotes").fetchone() == (2,)
    assert quotes.version == 1


def test_a_prepared_statement_is_refused_once_its_columns_change(db, quotes):
    db.execute("SELECT * FROM quotes", prepare=True)
    quotes.cast_column("size", "int64")
    with refused("0A000", "prepare it again"):
        db.execute("SELECT * FROM quotes", prepare=True)


def test_settings_are_kept_or_said_to_be_fixed(server):
    def shown(name):
        return db.execute(f"SHOW {name}").fetchone()[0]

    with server.connect(options="-c statement_timeout=5min", application_name="desk") as db:
        warnings = []
        db.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        db.execute("SET TIME ZONE 'Asia/Tokyo'")
        assert (shown("TIME ZONE"), warnings) == ("UTC", ['timezone is always "UTC" here'])

        db.execute("SET application_name = 'kept'")
        db.execute("SET LOCAL statement_timeout = '1h'")
        assert shown("statement_timeout") == "1h"
        db.commit()
        db.execute("SET application_name = 'undone'")
        db.rollback()
        assert (shown("application_name"), shown("statement_timeout")) == ("kept", "5min")
        db.execute("RESET ALL")
        asked = "SELECT current_setting('application_name'), current_user, current_database()"
        assert db.execute(asked).fetchone() == ("desk", "ada", "ticktable")


def test_a_query_of_the_catalog_keeps_its_meaning(db, quotes):
    query = """SELECT relname, (SELECT max(q.bid) FROM quotes q WHERE q.size = c.relnatts + 97)
               FROM pg_class c WHERE c.oid = 'quotes'::regclass"""
    assert db.execute(query).fetchall() == [("quotes", 10.5)]
    query = """SELECT (SELECT attname FROM pg_attribute a WHERE a.attrelid = c.oid AND attnum = 2)
               FROM pg_class c WHERE relkind = 'r'"""
    assert db.execute(query).fetchall() == [("bid",)]
    assert db.execute("SELECT count(*) FROM pg_trigger").fetchall() == [(0,)]
