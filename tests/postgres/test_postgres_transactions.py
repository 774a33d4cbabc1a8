"""BEGIN, COMMIT and ROLLBACK say what really happened."""

import struct

import psycopg
import pytest
from psycopg.pq import TransactionStatus
from sql_clients import Socket, refused, rows_of

import ticktable as tt

BEFORE = [("ABC", 10.5, 100), ("XYZ", 7.0, None)]
INSERT = "INSERT INTO quotes (symbol) VALUES (%s)"


@pytest.fixture
def client(server, quotes):
    """psycopg as it comes: it sends BEGIN by itself."""
    with server.connect() as connection:
        yield connection


def symbols(table):
    return [row[0] for row in rows_of(table)]


def test_writes_are_seen_by_their_client_and_then_are_one_commit(client, quotes):
    client.execute(INSERT, ["NEW"])
    client.execute("UPDATE quotes SET size = 1")
    client.execute("DELETE FROM quotes WHERE symbol = 'XYZ'")
    after = [("ABC", 10.5, 1), ("NEW", None, 1)]
    assert client.execute("SELECT * FROM quotes ORDER BY symbol").fetchall() == after
    assert client.execute("SELECT size FROM quotes WHERE symbol = 'NEW'").fetchall() == [(1,)]
    assert rows_of(quotes) == BEFORE
    client.commit()
    assert (rows_of(quotes), quotes.version) == (after, 2)


def test_a_rollback_or_a_client_that_goes_leaves_nothing(client, quotes, db):
    client.execute(INSERT, ["ONE"])
    client.rollback()
    client.commit()
    client.execute(INSERT, ["TWO"])
    client.close()
    db.execute(INSERT, ["OTHER"])
    assert (symbols(quotes), quotes.version) == (["ABC", "OTHER", "XYZ"], 2)


def test_after_an_error_nothing_runs_and_commit_rolls_back(client, quotes):
    client.execute("SELECT bid FROM quotes WHERE symbol = 'ABC'")
    client.execute(INSERT, ["NEW"])
    with refused("42P01"):
        client.execute("SELECT * FROM missing")
    assert client.info.transaction_status == TransactionStatus.INERROR
    with refused("25P02"):
        client.execute("SELECT bid FROM quotes WHERE symbol = 'ABC'")
    assert client.execute("COMMIT").statusmessage == "ROLLBACK"
    assert rows_of(quotes) == BEFORE


def test_a_second_table_is_refused_and_neither_is_written(client, quotes):
    other = tt.create("other", {"n": "int64"})
    client.execute(INSERT, ["NEW"])
    with refused("25001"):
        client.execute("INSERT INTO other VALUES (1)")
    client.commit()
    assert (quotes.version, other.version) == (1, 0)


def test_a_row_that_changed_meanwhile_fails_the_commit(client, quotes):
    client.execute("UPDATE quotes SET size = size + 1 WHERE symbol = 'ABC'")
    quotes.upsert({"symbol": "ABC", "size": 200})
    with refused("40001"):
        client.commit()
    assert client.info.transaction_status == TransactionStatus.IDLE
    assert quotes.get("ABC")["size"] == 200


def test_a_table_can_be_made_and_filled_in_one_transaction(client):
    client.execute("CREATE TABLE made (n int)")
    client.execute("INSERT INTO made VALUES (%s)", [1])
    assert client.execute("SELECT * FROM made").fetchall() == [(1,)]
    client.commit()
    assert rows_of(tt.open("made")) == [(1,)]


def test_a_rollback_does_not_claim_to_undo_what_stayed(client):
    warnings = []
    client.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
    client.execute("CREATE TABLE made AS SELECT 1 AS n")
    assert "ROLLBACK will not undo it" in warnings[0]
    client.execute("INSERT INTO made VALUES (2)")
    with refused("0A000", "CREATE TABLE took effect at once"):
        client.rollback()
    assert client.info.transaction_status == TransactionStatus.IDLE
    assert rows_of(tt.open("made")) == [(1,)]


@pytest.mark.parametrize("statement", ["DROP TABLE quotes", "ALTER TABLE quotes DROP COLUMN bid"])
def test_what_would_lose_data_is_refused_in_a_transaction(client, quotes, statement):
    with refused("25001", "autocommit"):
        client.execute(statement)
    client.rollback()
    assert rows_of(quotes) == BEFORE


def test_rows_that_are_not_committed_cannot_be_copied_to_a_table(client):
    client.execute(INSERT, ["NEW"])
    with refused("25001"):
        client.execute("CREATE TABLE made AS SELECT * FROM quotes")
    client.rollback()
    assert tt.tables() == ["quotes"]


def test_a_savepoint_is_honoured_or_refused(client, quotes):
    client.execute("SAVEPOINT empty")
    client.execute(INSERT, ["UNDONE"])
    client.execute("ROLLBACK TO empty")
    client.execute(INSERT, ["KEPT"])
    with pytest.raises(psycopg.errors.UndefinedTable), client.transaction():
        client.execute("SELECT * FROM missing")
    client.commit()
    assert symbols(quotes) == ["ABC", "KEPT", "XYZ"]

    client.execute(INSERT, ["ONE"])
    client.execute("SAVEPOINT between_writes")
    client.execute(INSERT, ["TWO"])
    with refused("0A000", "all together"):
        client.execute("ROLLBACK TO between_writes")
    client.commit()
    assert quotes.version == 2


@pytest.mark.parametrize("undo", ["ROLLBACK", "ROLLBACK TO start; COMMIT"])
def test_a_held_cursor_goes_with_the_rows_that_are_rolled_back(db, quotes, undo):
    declare = "DECLARE {} CURSOR WITH HOLD FOR SELECT count(*) FROM quotes"
    db.execute(f"BEGIN; {declare.format('earlier')}; COMMIT")
    db.execute(f"BEGIN; SAVEPOINT start; DELETE FROM quotes; {declare.format('later')}; {undo}")
    assert db.execute("FETCH ALL FROM earlier").fetchall() == [(2,)]
    with refused("34000"):
        db.execute("FETCH ALL FROM later")


def test_a_write_that_has_committed_is_not_said_to_be_cancelled(serve):
    table, server = tt.create("t", {"text": "string"}), serve("--anonymous")
    # Far more than the sockets hold, so most of it is sent after the request to cancel.
    insert = b"INSERT INTO t SELECT repeat('x', 40000) FROM generate_series(1, 1000) RETURNING *"
    with Socket(server) as client, Socket(server) as other:
        client.greet()
        key = dict(client.until(b"Z"))[b"K"]
        client.send(b"Q", insert + b"\0")
        client.until(b"D")
        other.send(b"", struct.pack("!I", 80877102) + key)
        assert other.receive() is None
        assert client.until(b"Z")[-2] == (b"C", b"INSERT 0 1000\0")
    assert len(table) == 1000


def test_a_read_only_transaction_refuses_writes(client, quotes):
    client.read_only = True
    with refused("25006"):
        client.execute("DELETE FROM quotes")
    client.rollback()
    assert rows_of(quotes) == BEFORE


def test_writes_that_are_sent_in_one_go_are_one_commit(db, quotes):
    with refused("23505"):
        db.cursor().executemany(INSERT, [["ONE"], ["ABC"], ["TWO"]])
    with refused("22012"):
        db.execute("DELETE FROM quotes WHERE symbol = 'XYZ'; UPDATE quotes SET size = size / 0")
    assert rows_of(quotes) == BEFORE
    db.cursor().executemany(INSERT, [["ONE"], ["TWO"]])
    assert (symbols(quotes), quotes.version) == (["ABC", "ONE", "TWO", "XYZ"], 2)


def test_a_script_may_write_several_tables(db, quotes):
    db.execute(
        "CREATE TABLE t (n int); INSERT INTO t VALUES (1);"
        "DELETE FROM quotes; INSERT INTO t VALUES (2)"
    )
    assert (rows_of(tt.open("t")), len(quotes)) == ([(1,), (2,)], 0)
