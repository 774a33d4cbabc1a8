"""A store that an earlier build wrote goes on working: its tables, its indexes and its views."""

from datetime import timedelta

import pytest
from programs import output_of
from viewing import Views, tuples
from write_store import ARCHIVE, KINDS, OPENING, ROWS, VIEWS

import ticktable as tt


@pytest.fixture
def views(store, start):
    """The views of the unpacked store, with no server yet."""
    output_of(["tar", "--extract", "--no-same-owner", "-f", ARCHIVE, "-C", store])
    return Views(start)


def test_tables_keep_their_columns_tags_positions_and_settings(views):
    assert tt.tables() == sorted([*KINDS, *VIEWS, "trades", "recent"])
    for name in tt.tables():
        tt.open(name).check()
    trades, recent = tt.open("trades"), tt.open("recent")
    assert trades.get(2) == {"id": 2, "desk": "a", "size": 20, "note": None}
    assert trades.upsert({"id": 2, "size": 1}, source="feed", sequence=7) is None
    trades.rollback("first")
    assert trades.get(2) == {"id": 2, "gone": 0, "team": "a", "size": 20.0}

    assert recent.settings()["max_bytes"] == 1 << 30
    later = [OPENING + timedelta(minutes=4), OPENING + timedelta(minutes=6)]
    recent.append({"at": later})
    assert recent.snapshot().to_pydict() == {"at": later}


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_finds_old_rows_and_new_ones(views, kind):
    query = f"SELECT id FROM {kind} WHERE owner = 7 ORDER BY id"
    tt.open(kind).append({"id": ROWS, "owner": 7})
    assert f"index={kind}_owner" in str(views.sql(f"EXPLAIN {query}"))
    assert [row["id"] for row in views.sql(query)] == [7, 107, 207, ROWS]


def test_views_keep_their_rows_and_a_server_takes_them_up(views):
    trades, totals, best, lots = map(tt.open, ["trades", "totals", "best", "lots"])
    assert set(tuples(totals.snapshot())) == {("a", 30), (None, 5), ("b", 0)}
    assert totals.positions() == {trades.id: trades.version}
    assert "zero" in lots.stale
    assert {row["name"] for row in views.sql("SELECT name FROM system.views")} == set(VIEWS)

    views.start()
    trades.upsert({"id": 4, "size": 50})
    assert set(views.tuples(totals)) == {("a", 30), (None, 5), ("b", 50)}
    assert views.tuples(best) == [("b", 50)]
    assert sorted(views.tuples(lots)) == [(1, 10), (2, 5), (3, 20), (4, 2)]
