"""Random commits, after each of which every view equals DuckDB's answer over a plain model."""

import math
import random
import re
from datetime import datetime, timedelta
from decimal import Decimal

import judging
import pyarrow as pa
import pytest
from feature_queries import FEATURES
from programs import LONG

import ticktable as tt

SEEDS = range(10 if LONG else 1)
COMMITS = 300 if LONG else 45
IDS = 24
KEPT_ROWS = 14

# Few values for each column, so that rows meet in groups, joins and ties.
COLUMNS = {
    "k": (pa.int64(), [0, 1, 2, 3, 4]),
    "g": (pa.string(), ["", "a", "b", "a string that is too long to be kept inside of its row"]),
    "n": (pa.int32(), [-2, -1, 0, 1, 2, 3]),
    "x": (pa.float64(), [-2.5, -0.25, 0.0, 1.0, 1.75, 1e6]),
    "odd": (pa.float64(), [0.0, -0.0, 1.5, 1.5, math.nan, -math.nan, math.inf, -math.inf]),
    "d": (pa.decimal128(10, 2), [Decimal(d) for d in ("0.01", "-0.07", "19.99", "99999999.99")]),
    "t": (pa.timestamp("us"), [datetime(2024, 5, 2) + timedelta(minutes=11 * n) for n in range(9)]),
    "flag": (pa.bool_(), [False, True]),
    "tags": (pa.list_(pa.int64()), [[], [1], [1, 1], [2, None, 3]]),
    "place": (
        pa.struct({"x": pa.int32(), "y": pa.string()}),
        [{"x": 1, "y": "up"}, {"x": None, "y": "down"}],
    ),
}


class Source:
    """A table, and the rows that it should hold."""

    def __init__(self, name, columns, keyed, database, chance):
        self.name, self.columns, self.keyed = name, columns, keyed
        self.database, self.chance, self.rows = database, chance, []
        fields = [(name, COLUMNS[name][0]) for name in columns]
        self.schema = pa.schema([pa.field("id", pa.int64(), False)] * keyed + fields)
        self.table = tt.create(name, self.schema, key="id" if keyed else None)
        if not keyed:
            self.table.configure(keep_rows=KEPT_ROWS)
        self.publish()

    def random_row(self):
        return {name: self.chance.choice([None, *COLUMNS[name][1]]) for name in self.columns}

    def arrow(self, rows):
        return pa.Table.from_pylist(rows, self.schema)

    def publish(self):
        self.database.register("model", self.arrow(self.rows))
        self.database.execute(f"CREATE OR REPLACE TABLE {self.name} AS FROM model")

    def commit(self, size):
        (self.change_by_key if self.keyed else self.append)(size)
        self.publish()

    def change_by_key(self, size):
        rows = {row["id"]: row for row in self.rows}
        with self.table.transaction() as commit:
            for _ in range(size):
                id, kind = self.chance.randrange(IDS), self.chance.random()
                if kind < 0.3:
                    rows.pop(id, None)
                    commit.delete([id])
                    continue
                values = self.random_row()
                if kind < 0.6 and id in rows:
                    column = self.chance.choice(self.columns)
                    values = rows[id] | {column: values[column]}
                rows[id] = values | {"id": id}
                commit.upsert(self.arrow([rows[id]]))
        self.rows = list(rows.values())

    def append(self, size):
        added = [self.random_row() for _ in range(size)]
        added += self.chance.choices(self.rows + added, k=self.chance.randrange(3))
        self.table.append(self.arrow(added))
        self.rows = (self.rows + added)[-KEPT_ROWS:]

    def empty(self):
        self.rows = []
        self.table.replace(self.arrow([]))
        self.publish()


def in_duckdb(query):
    query = re.sub(r"unnest\(unnest\((.*?)\)\)", r"unnest(\1, recursive := true)", query)
    return re.sub(r"(first|last)_value\(", r"\1(", query)


def is_ordered(query):
    return re.search(r"ORDER BY [^()]*$", query) is not None


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("feature", FEATURES)
def test_every_view_equals_duckdb_after_each_commit(views, feature, seed):
    database, chance = judging.connect(), random.Random(f"{feature} {seed}")
    sources = [
        Source("a", list(COLUMNS), True, database, chance),
        Source("b", ["k", "g", "n"], True, database, chance),
        Source("c", ["k", "g", "n"], False, database, chance),
    ]
    queries = {f"v{number}": query for number, query in enumerate(FEATURES[feature])}
    for name, query in queries.items():
        database.execute(f"CREATE VIEW {name} AS {in_duckdb(query)}")
    live = [(name, view) for name, view in views.create_all(queries).items()]
    answers = {name: set() for name in queries}

    def check(moment):
        expected = {
            name: database.sql(in_duckdb(queries[name])).to_arrow_table() for name in queries
        }
        wrong = []
        for name, view in live:
            query = queries[name]
            if how := judging.difference(views.rows(view), expected[name], is_ordered(query)):
                wrong.append(f"{query}\n    {view.name}: {how}")
            answers[name].add(str(judging.rows_of(expected[name])))
        assert not wrong, f"{moment}:\n" + "\n".join(wrong)

    check("with no rows")
    for source in sources:
        source.commit(IDS)
    for commit in range(COMMITS):
        source = chance.choice([sources[0], *sources])
        if commit % 15 == 12:
            sources[commit // 15 % 3].empty()
        else:
            source.commit(IDS if not source.rows else chance.choice([1, 1, 2, 6]))
        if commit == COMMITS * 2 // 3:
            # These start from rows that are there, and from indexes with a history.
            late = views.create_all({f"late_{name}": query for name, query in queries.items()})
            live += [(name, late[f"late_{name}"]) for name in queries]
        check(f"after commit {commit}")

    constant = [queries[name] for name, seen in answers.items() if len(seen) == 1]
    assert all(re.search("1 = 0|LIMIT 0|AS lost", query) for query in constant), constant
