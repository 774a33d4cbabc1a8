"""The 22 queries of TPC-H, ad hoc."""

import tpch
from asking import agree, judge
from programs import LONG


def test_each_query_equals_duckdb(store):
    tpch.load(store, 0.2 if LONG else 0.01)
    database = judge()
    assert len(tpch.queries()) == 22
    for number, query in tpch.queries().items():
        assert agree(query, database), f"query {number} has no rows to compare"
