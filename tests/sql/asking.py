"""Putting a query to ticktable and to DuckDB."""

import math
import re
from decimal import Decimal

import duckdb
import pytest
from judging import rows_of

import ticktable as tt


def rows(query, *params):
    return rows_of(tt.sql(query, params).to_arrow())


def written(statement, *params):
    return rows(statement, *params)[0][0]


def scans(query, *params):
    """What EXPLAIN says about each table that is read."""
    return re.findall(r"DataSourceExec: (table=.*)", rows(f"EXPLAIN {query}", *params)[-1][1])


def refused(statement, match, kind=tt.InvalidData):
    with pytest.raises(kind, match=match):
        tt.sql(statement)


def judge():
    """A DuckDB with a copy of each table as it is now."""
    database = duckdb.connect(config={"threads": 1})
    for name in tt.tables():
        database.from_arrow(tt.open(name).snapshot().to_arrow()).create(f'"{name}"')
    return database


def plain(value):
    """The engines give some results as decimals and as doubles, and to different digits."""
    if isinstance(value, float | Decimal):
        return "NaN" if math.isnan(value) else float(value)
    return value


def assert_same(found, expected, ordered=False, context=""):
    found, expected = ([tuple(map(plain, row)) for row in it] for it in (found, expected))
    if not ordered:
        found, expected = (sorted(it, key=sort_key) for it in (found, expected))
    assert len(found) == len(expected), context
    for ours, theirs in zip(found, expected, strict=True):
        close = [pytest.approx(it, 1e-12, 1e-6) if isinstance(it, float) else it for it in theirs]
        assert list(ours) == close, context


def sort_key(row):
    return [(0, it, "") if isinstance(it, int | float) else (1, 0, str(it)) for it in row]


def agree(query, database=None):
    """Rows must come in the same order if the query ends with an ORDER BY."""
    expected = rows_of((database or judge()).sql(query).to_arrow_table())
    ordered = re.search(r"order by[^()]*$", query, re.IGNORECASE) is not None
    assert_same(rows(query), expected, ordered, query)
    return expected
