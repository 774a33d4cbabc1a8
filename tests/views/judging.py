"""Compares a view's rows with DuckDB's answer."""

import math
from decimal import Decimal

import duckdb


def connect():
    """DuckDB, with DataFusion's integer division and its name for a time bucket."""
    database = duckdb.connect(config={"threads": 1, "integer_division": True})
    database.execute("CREATE MACRO date_bin(width, t) AS time_bucket(width, t)")
    return database


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def sort_key(value):
    if value is None:
        return (2, 0)
    if isinstance(value, int | float | Decimal):
        return (1, 0) if math.isnan(value) else (0, value)
    return (0, str(value))


def same(ours, theirs):
    if isinstance(ours, Decimal) and isinstance(theirs, float):
        # DuckDB averages and divides decimals as doubles. We cut them off at the type's last digit.
        digit = 10.0 ** ours.as_tuple().exponent
        return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=digit * 1.01)
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-12) or (
            math.isnan(ours) and math.isnan(theirs)
        )
    return ours == theirs


def difference(view, answer, ordered=False):
    """Says how two Arrow tables differ, as multisets or as lists. None if they do not."""
    ours, theirs = rows_of(view), rows_of(answer)
    if not ordered:
        for rows in ours, theirs:
            rows.sort(key=lambda row: [sort_key(value) for value in row])
    for at, (our, their) in enumerate(zip(ours, theirs, strict=False)):
        if len(our) != len(their) or not all(map(same, our, their)):
            return f"row {at} of {len(ours)} is {our}, and DuckDB's of {len(theirs)} is {their}"
    return None if len(ours) == len(theirs) else f"{len(ours)} rows, and DuckDB has {len(theirs)}"
