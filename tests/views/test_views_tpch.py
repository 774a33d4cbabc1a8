"""The 22 queries of TPC-H as views, while rows of every table go and come back."""

import random

import judging
import pyarrow as pa
import pytest
import tpch
from programs import LONG

import ticktable as tt

SCALE = 0.05 if LONG else 0.01
ROUNDS = 5 if LONG else 1
# Keeps the unoptimised server quick. Q18 wants very large orders, so those stay.
FEWER_ORDERS = """
CREATE TABLE gone AS SELECT l_orderkey AS key FROM lineitem GROUP BY ALL
HAVING l_orderkey % 5 > 0 AND sum(l_quantity) <= 250;
DELETE FROM lineitem WHERE l_orderkey IN (FROM gone);
DELETE FROM orders WHERE o_orderkey IN (FROM gone);
"""
# So small a database has nothing that Q17, Q19 or Q20 asks for. Nation 3 is Canada.
MORE_MATCHES = """
UPDATE part SET p_brand = 'Brand#23', p_container = 'MED BOX', p_size = 5 WHERE p_partkey % 10 = 0;
UPDATE part SET p_name = 'forest ' || p_name WHERE p_partkey % 10 = 1;
UPDATE supplier SET s_nationkey = 3 WHERE s_suppkey % 10 = 0;
"""


@pytest.fixture
def database(store):
    tpch.load(store, SCALE)
    database = judging.connect()
    for name in tpch.TABLES:
        database.from_arrow(tt.open(name).snapshot().to_arrow()).create(name)
    database.execute(MORE_MATCHES if LONG else MORE_MATCHES + FEWER_ORDERS)
    for name in "part", "supplier", "orders", "lineitem":
        tt.open(name).replace(database.table(name).to_arrow_table())
    return database


def test_every_query_equals_duckdb_under_deletes_and_inserts(database, views):
    queries = {f"q{number}": query for number, query in tpch.queries().items()}
    live = views.create_all(queries)
    answers = {name: set() for name in queries}

    def check(moment):
        wrong = []
        for name, query in queries.items():
            expected = database.sql(query).to_arrow_table()
            if how := judging.difference(views.rows(live[name]), expected):
                wrong.append(f"{name}: {how}")
            answers[name].add(str(judging.rows_of(expected)))
        assert not wrong, f"{moment}:\n" + "\n".join(wrong)

    def delete(name, share):
        table, rows = tt.open(name), database.table(name).to_arrow_table()
        gone = rows.filter(pa.array([chance.random() < share for _ in range(len(rows))]))
        key = list(table.key)
        table.delete(gone.select(key))
        database.register("changed", gone)
        same_key = " AND ".join(f"changed.{column} = {name}.{column}" for column in key)
        database.execute(f"DELETE FROM {name} USING changed WHERE {same_key}")
        return gone

    def insert(name, rows):
        tt.open(name).append(rows)
        database.from_arrow(rows).insert_into(name)

    chance = random.Random(0)
    check("at first")
    for _ in range(ROUNDS):
        gone = {}
        for names in ["lineitem"], ["orders", "customer"], ["part", "partsupp", "supplier"]:
            gone |= {name: delete(name, 0.15) for name in names}
            check(f"after deletes from {names}")
        gone |= {name: delete(name, 0.2) for name in ("nation", "region")}
        check("after deletes from nation and region")
        for name in chance.sample(list(gone), len(gone)):
            insert(name, gone[name])
            check(f"after inserts into {name}")
    assert [name for name, seen in answers.items() if len(seen) == 1] == [], "these never changed"
