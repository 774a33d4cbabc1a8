"""Each write is one commit, and does what it does in DuckDB."""

import datetime as dt
import random
from decimal import Decimal

import duckdb
import pytest
from asking import assert_same, refused, rows, written
from judging import rows_of
from programs import LONG

import ticktable as tt


def stored(name):
    return rows_of(tt.open(name).snapshot().to_arrow())


def statements(seed, is_keyed):
    source = random.Random(seed)

    def value():
        return source.choice(["NULL", *range(4)])

    for step in range(200 if LONG else 20):
        new = ", ".join(f"({10 * step + n}, {value()}, 'n{n}')" for n in range(4))
        old = ", ".join(f"({n}, {value()}, 'o')" for n in source.sample(range(10 * step + 4), 4))
        v = source.randrange(4)
        choices = [
            f"UPDATE t SET v = v + 1, s = s || 'x' WHERE v <= {v}",
            f"UPDATE t SET v = o.w FROM other o WHERE t.id % 7 = o.k AND o.k > {v}",
            f"DELETE FROM t WHERE v = {v} AND id % 2 = 0",
            f"DELETE FROM t USING other WHERE t.v = other.w AND id % 3 = {v}",
            "DELETE FROM t WHERE id IN (SELECT min(id) FROM t GROUP BY v)",
            f"UPDATE t AS x SET id = -x.id - {10**6 + 10**4 * step} WHERE v IS NULL AND id >= 0",
        ]
        if is_keyed:
            choices += [
                f"INSERT INTO t VALUES {old} ON CONFLICT DO NOTHING",
                f"INSERT INTO t VALUES {old} ON CONFLICT (id) DO UPDATE SET v = t.v + excluded.v",
                f"INSERT INTO t VALUES {old} ON CONFLICT (id) DO UPDATE SET s = excluded.s"
                " WHERE t.v > 1",
            ]
        if step % 3 == 0:
            yield f"INSERT INTO t VALUES {new}"
        yield choices[step % len(choices)]


@pytest.mark.parametrize(
    ("key", "order"), [("PRIMARY KEY", ""), ("", ""), ("", "ORDER BY (v)")], ids=str
)
@pytest.mark.parametrize("in_transaction", [False, True])
def test_writes_leave_the_rows_that_they_leave_in_duckdb(key, order, in_transaction):
    database = duckdb.connect()
    setup = "CREATE TABLE other AS SELECT * FROM (VALUES (1, 2), (3, 2), (4, 0)) v(k, w);"
    setup += f"CREATE TABLE t (id BIGINT {key}, v INT, s TEXT)"
    database.execute(setup)
    tt.sql(f"{setup} {order}")
    table, script = tt.open("t"), list(statements(8, bool(key)))
    if in_transaction:
        database.execute(";".join(script))
        seen = rows(f"BEGIN; {';'.join(script)}; SELECT * FROM t; COMMIT")
        assert table.version == 1
        assert_same(seen, database.sql("FROM t").fetchall())
    else:
        for statement in script:
            before, (expected,) = table.version, database.execute(statement).fetchone()
            assert written(statement) == expected, statement
            assert table.version == before + (expected > 0)
            assert_same(stored("t"), database.sql("FROM t").fetchall(), context=statement)
    assert_same(stored("t"), database.sql("FROM t").fetchall())
    assert len(table) > 0


def test_a_refused_write_changes_nothing():
    tt.sql("CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT NOT NULL); CREATE TABLE u (n INT)")
    tt.sql("INSERT INTO t VALUES (1, 1), (2, 0)")
    for statement, cause in [
        ("INSERT INTO t VALUES (3, 1), (1, 1)", "key .* already exists"),
        ("INSERT INTO t VALUES (3, 1), (4, 1.5)", 'column "n": 1.5 does not fit int16'),
        ("INSERT INTO t SELECT 3, 70000", 'column "n".*70000'),
        ("INSERT INTO t VALUES (3, 'many')", "many"),
        ("INSERT INTO t (id) VALUES (3)", 'column "n".*cannot be null'),
        ("INSERT INTO t VALUES (3)", "1 values for 2 columns"),
        ("INSERT INTO t VALUES (5, 1), (5, 2) ON CONFLICT (id) DO UPDATE SET n = 0", "two rows"),
        ("INSERT INTO t VALUES (1, 1) ON CONFLICT (n) DO NOTHING", "must name the key"),
        ("UPDATE t SET n = 10 / n", "division by zero"),
        ("UPDATE t SET id = 9", "key .* already exists"),
        ("UPDATE t SET nope = 1", 'no column "nope"'),
        ("DELETE FROM t RETURNING 1 / n", "division by zero"),
        ("UPDATE t SET n = unnest([7, 8])", "unnest gives several"),
        ("BEGIN; SELECT n FROM t FOR UPDATE; COMMIT", "FOR UPDATE is not supported"),
        ("DELETE FROM t LIMIT 1", "no LIMIT"),
        ("BEGIN; DELETE FROM t; INSERT INTO u VALUES (1); COMMIT", "writes one table"),
        ("BEGIN; DELETE FROM t", "no COMMIT"),
        ("BEGIN; DROP TABLE t; COMMIT", "cannot be part of a transaction"),
    ]:
        refused(statement, cause)
    assert rows("BEGIN; DELETE FROM t; ROLLBACK; SELECT count(*) FROM t") == [(2,)]
    assert (tt.open("t").version, stored("t")) == (1, [(1, 1), (2, 0)])


def test_keys_may_trade_places_and_rows_are_returned():
    tt.create("t", {"id": [1, 2], "s": ["a", "b"]}, key="id", order_by=["id"])
    assert rows("UPDATE t SET id = 3 - id RETURNING id, upper(s)") == [(2, "A"), (1, "B")]
    assert rows("DELETE FROM t WHERE id = $1 RETURNING *", 1) == [(1, "b")]
    assert rows("INSERT INTO t VALUES ($1, DEFAULT) RETURNING t.id + 1, s", 5) == [(6, None)]
    assert stored("t") == [(2, "a"), (5, None)]
    assert written("TRUNCATE t") == 2
    assert stored("t") == []


def test_a_new_table_has_the_declared_types_key_and_order():
    tt.sql(
        """CREATE TABLE Trades (Day DATE, id BIGINT, at TIMESTAMPTZ, price DECIMAL(10, 2),
               rate DOUBLE PRECISION, "Note" VARCHAR(5), sizes INT[], PRIMARY KEY (day, id))
           ORDER BY (price);
           INSERT INTO trades VALUES
               ('2024-05-02', 9007199254740993, '2024-05-02 11:00:00+02', 1.005, 0.1, 'x', [1]),
               (DATE '2024-05-03', 2, NULL, 7, '-inf', NULL, [])"""
    )
    trades = tt.open("trades")
    assert (trades.key, trades.order_by) == (["day", "id"], [("price", "ascending")])
    assert trades.snapshot().to_pylist()[0] == {
        "day": dt.date(2024, 5, 2),
        "id": 2**53 + 1,
        "at": dt.datetime(2024, 5, 2, 9, tzinfo=dt.UTC),
        "price": Decimal("1.01"),
        "rate": 0.1,
        "Note": "x",
        "sizes": [1],
    }
    assert str(trades.schema.field("at").type) == "timestamp[us, tz=UTC]"
    assert written("CREATE TABLE days (PRIMARY KEY (day)) AS SELECT day, rate FROM trades") == 2
    assert (tt.open("days").key, stored("days")[1][1]) == (["day"], float("-inf"))


def test_a_table_that_cannot_be_made_as_written_is_not_made():
    for statement, cause in [
        ("CREATE TABLE t (n INT DEFAULT 1)", "DEFAULT 1 is not supported"),
        ("CREATE TABLE t (n INT, UNIQUE (n))", "UNIQUE"),
        ("CREATE TEMPORARY TABLE t (n INT)", "and nothing else"),
        ("CREATE TABLE t (a INT PRIMARY KEY, b INT PRIMARY KEY)", "one PRIMARY KEY"),
        ('CREATE TABLE "../t" (n INT)', "slash"),
        ("CREATE TABLE t (n INT PRIMARY KEY) AS VALUES (1), (1)", "already exists"),
        ("SELECT 1 INTO t", "cannot write"),
    ]:
        refused(statement, cause)
    assert tt.tables() == []


def test_tables_are_altered_and_dropped():
    table = tt.create("t", {"a": [1], "b": [2]})
    tt.sql("ALTER TABLE t ADD COLUMN c TEXT, DROP COLUMN b, ALTER a TYPE INT, RENAME a TO z")
    assert (table.version, table.snapshot().to_pylist()) == (1, [{"z": 1, "c": None}])
    refused("CREATE TABLE t (n INT)", "already exists", tt.AlreadyExists)
    tt.sql("CREATE TABLE IF NOT EXISTS t (n INT)")
    refused("DROP TABLE t, missing", '"missing"', tt.NotFound)
    assert len(table) == 1
    tt.sql("DROP TABLE IF EXISTS t, missing")
    assert tt.tables() == []
