"""An index is used, and never changes an answer, though no server keeps it."""

import random
from pathlib import Path

import pytest
from asking import refused, rows, scans
from programs import LONG

import ticktable as tt

KINDS = {
    "keyed": {"key": "id"},
    "append": {"keep_rows": 3000},
    "sorted": {"order_by": [("id", "descending")]},
}


def expected(table, matches):
    return sorted(row["id"] for row in table.snapshot().to_pylist() if matches(row["v"]))


def found(condition, index="by_v"):
    query = f"SELECT id FROM t WHERE {condition}"
    assert f"index={index}," in scans(query)[0]
    return sorted(id for (id,) in rows(query))


@pytest.mark.parametrize("kind", KINDS)
def test_an_index_follows_every_kind_of_write(kind):
    source, ids = random.Random(8), iter(range(10**9))

    def fresh(count):
        values = [source.choice([None, *range(400)]) for _ in range(count)]
        return {"id": [next(ids) for _ in values], "v": values}

    def change_values():
        chosen = source.sample([row["id"] for row in table.snapshot().to_pylist()], 200)
        table.upsert(fresh(150) | {"id": chosen[:150]})
        table.delete(chosen[150:])

    table = tt.create("t", fresh(3000), keep_versions=3, **KINDS[kind])
    tt.sql("CREATE INDEX by_v ON t (v)")
    writes = [
        lambda: [table.append(fresh(1)) for _ in range(30)],
        change_values if kind == "keyed" else lambda: tt.sql("UPDATE t SET v = v + 1"),
        lambda: table.append(fresh(1500)),
        lambda: table.replace(fresh(2500)),
        lambda: table.rollback(table.version - 1),
    ]
    for write in writes * (10 if LONG else 1):
        write()
        low = source.randrange(390)
        assert found(f"v BETWEEN {low} AND {low + 2}") == expected(
            table, lambda v, low=low: v is not None and low <= v <= low + 2
        )


def test_an_index_that_the_ring_has_left_behind_is_built_again():
    table = tt.create("t", {"id": range(2000), "v": range(2000)}, key="id", ring_bytes=1 << 16)
    tt.sql("CREATE INDEX by_v ON t (v)")
    for id in range(2000):
        table.upsert({"id": id, "v": -id})
    assert rows("SELECT name, columns, lag_commits FROM system.indexes") == [("by_v", ["v"], 2000)]
    assert found("v IN (-5, 5)") == [5]
    assert rows("SELECT lag_commits, entries FROM system.indexes") == [(0, 2000)]


def test_an_index_follows_its_column_by_name():
    data = {"id": range(1000), "v": range(1000), "w": range(1000, 0, -1)}
    table = tt.create("t", data, key="id")
    tt.sql("CREATE INDEX by_v ON t (v)")
    table.cast_column("v", "string")
    assert found("v = '7'") == [7]
    table.upsert({"id": 8, "v": "eight"})
    table.drop_column("v")
    assert rows("SELECT id FROM t WHERE w = 7") == [(993,)]
    table.rename_column("w", "v")
    assert found("v = 7") == [993]


def test_an_index_of_several_columns_serves_only_selective_queries():
    data = {"id": range(1000), "a": ["x", "y"] * 500, "b": [n / 2 for n in range(1000)]}
    tt.create("t", data)
    tt.sql("CREATE INDEX ON t (a, b)")
    assert found("a = 'y' AND b < 2.1", "t_a_b_idx") == [1, 3]
    assert "all, rows=1000" in scans("SELECT id FROM t WHERE a = 'y'")[0]


def test_an_index_goes_when_it_or_its_table_is_dropped(store):
    def files():
        return len(list(Path(store, ".indexes").iterdir()))

    tt.create("t", {"v": range(1000), "nested": [[1]] * 1000})
    tt.sql(
        "CREATE INDEX a ON t (v); CREATE INDEX b ON t (v); CREATE INDEX IF NOT EXISTS b ON t (v)"
    )
    refused("CREATE INDEX a ON t (v)", "already exists", tt.AlreadyExists)
    refused("CREATE INDEX c ON t (nested)", "cannot be indexed")
    refused("CREATE UNIQUE INDEX c ON t (v)", "UNIQUE")
    refused("DROP INDEX a, c", 'no index "c"', tt.NotFound)
    assert (tt.tables(), files()) == (["t"], 2)
    tt.sql("DROP INDEX a")
    assert files() == 1
    tt.drop("t")
    tt.create("t", {"v": [5] * 3})
    assert rows("SELECT count(*) FROM t WHERE v = 5") == [(3,)]
    assert files() == 0
