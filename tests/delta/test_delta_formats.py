"""What a later release has stored is refused, and left as it is."""

from pathlib import Path

import pytest
from deltalake import DeltaTable
from lakes import history, refusal, run

import ticktable as tt

LATER = "has format 2, which needs a later ticktable"


@pytest.fixture(autouse=True)
def changed_since_its_dump(empty_folder):
    log = tt.create("log", {"n": "int64"})
    run("dump", "log", "lake")
    log.append({"n": 1})


def test_a_delta_table():
    DeltaTable("lake").alter.set_table_properties(
        {"ticktable.format": "2"}, raise_if_not_exists=False
    )
    assert LATER in refusal("dump", "log", "lake")
    assert LATER in refusal("load", "back", "lake")
    with pytest.raises(tt.InvalidData, match=LATER):
        history("log")
    assert (tt.tables(), DeltaTable("lake").version()) == (["log"], 1)


def test_the_stores_record_of_its_delta_tables(store):
    tt.create("archives-2", {"id": "string"}, store=Path(store, ".delta"))
    assert LATER in refusal("dump", "log", "lake")
    with pytest.raises(tt.Error, match=LATER):
        history("log")
    assert DeltaTable("lake").version() == 0


def test_the_stores_board_of_connectors(store):
    board = Path(store, ".connectors")
    board.mkdir(0o700)
    tt.create("status-2", {"id": "string"}, store=board)
    assert LATER in refusal("dump", "log", "lake", "--follow")
    with pytest.raises(tt.Error, match=LATER):
        tt.sql("SELECT * FROM system.connectors").to_arrow()
    assert DeltaTable("lake").version() == 0
