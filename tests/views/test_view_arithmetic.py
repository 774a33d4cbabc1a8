"""Exact sums, the errors that rows raise, and the state that a view keeps."""

import math
import random
import struct
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest
from judging import rows_of
from programs import LONG

import ticktable as tt


def keyed(name, **columns):
    return tt.create(name, {"id": "int64", **columns}, key="id")


def nearest_float(terms):
    exact = sum(map(Fraction, terms))
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def test_a_float_sum_is_the_true_sum_rounded_once(views):
    table, terms, chance = keyed("terms", part="int64", x="float64"), {}, random.Random(0)
    view = views.create("sums", "SELECT part, sum(x) AS total FROM terms GROUP BY part")
    kinds = [
        lambda: struct.unpack("d", struct.pack("Q", chance.randrange(0x7FF << 52)))[0],
        lambda: chance.uniform(0, 100),
        lambda: chance.choice([1e300, 0.1, 1e-300]),
        lambda: 5e-324 * chance.randrange(1 << 53),
        lambda: chance.choice([1.7e308, 1e292]),
        # Sums that fall on, or just beside, a tie between two floats.
        lambda: chance.choice([2.0**53, 1.0, 2.0**-200]),
    ]
    for _ in range(2000 if LONG else 100):
        with table.transaction() as commit:
            for id in chance.sample(range(8 * len(kinds)), 12):
                if terms.pop(id, None) is not None and chance.random() < 0.7:
                    commit.delete([id])
                else:
                    terms[id] = kinds[id % len(kinds)]() * chance.choice([1, -1])
                    commit.upsert({"id": id, "part": id % len(kinds), "x": terms[id]})
        parts = {}
        for id, term in terms.items():
            parts.setdefault(id % len(kinds), []).append(term)
        expected = {part: nearest_float(terms) for part, terms in parts.items()}
        assert dict(rows_of(views.rows(view))) == expected


def test_nan_and_infinities_leave_a_sum_as_they_found_it(views):
    table = keyed("terms", x="float64")
    view = views.create("total", "SELECT sum(x) AS total FROM terms")
    table.upsert({"id": [1, 2, 3, 4], "x": [0.1, math.inf, -math.inf, math.nan]})
    for id, expected in (4, "nan"), (2, "-inf"), (3, "0.1"), (1, "None"):
        table.delete([id])
        assert str(views.rows(view)["total"][0].as_py()) == expected


@pytest.mark.parametrize(
    ("type", "large", "expression"),
    [
        (pa.int64(), 2**63 - 1, "sum(v)"),
        (pa.int64(), 2**63 - 1, "max(v) + min(v)"),
        (pa.decimal128(38, 0), Decimal(10**38 - 1), "sum(v)"),
        (pa.decimal128(38, 0), Decimal(10**38 - 1), "max(v) + min(v)"),
    ],
)
def test_overflow_is_an_error_while_the_result_does_not_fit(views, type, large, expression):
    table = keyed("terms", v=type)
    view = views.create("total", f"SELECT {expression} AS total FROM terms")
    table.upsert({"id": [1, 2], "v": pa.array([large, 1], type)})
    error = views.settle(view).lower()
    assert "overflow" in error or "too large" in error
    table.upsert({"id": [3], "v": pa.array([-2], type)})
    assert rows_of(views.rows(view)) == [(int(large) - (1 if expression == "sum(v)" else 2),)]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, 12 / n AS q FROM t",
        "SELECT id FROM t WHERE 12 / n > 1",
        "SELECT sum(12 / n) AS s FROM t",
        "SELECT l.id FROM t l JOIN t r ON 12 / l.n = r.id",
        "SELECT id, 12 / min(n) AS q FROM t GROUP BY id",
        "SELECT id, CAST(CASE WHEN n = 0 THEN 'x' || id ELSE '1' END AS INT) AS q FROM t",
        "SELECT (SELECT id FROM t WHERE n = 0 OR id = 1) AS one",
    ],
)
def test_an_error_lasts_until_the_last_failing_row_goes(views, query):
    table = keyed("t", n="int64")
    table.upsert({"id": range(100), "n": [3] * 100})
    view = views.create("v", query)
    before = sorted(rows_of(views.rows(view)))
    table.upsert({"id": range(100), "n": [0 if id in (17, 18, 60) else 4 for id in range(100)]})
    for id in 60, 17, 18:
        assert views.settle(view)
        table.upsert({"id": id, "n": 4})
    assert views.settle(view) is None
    table.upsert({"id": range(100), "n": [3] * 100})
    assert sorted(rows_of(views.rows(view))) == before


def test_a_row_that_the_query_never_has_raises_nothing(views):
    table = keyed("t", k="int64", n="int64")
    table.upsert({"id": [1, 2, 3], "k": [1, 1, 2], "n": [1, 2, 0]})
    live = views.create_all(
        {
            # Each would fail on the old value of one row and the new value of the other.
            "pairs": "SELECT 6 / (l.n - r.n) AS q FROM t l JOIN t r ON l.k = r.k AND l.id < r.id",
            "groups": "SELECT 6 / count(*) AS q FROM t WHERE k = 1",
            # It would fail on a row that had no match.
            "matched": "SELECT DISTINCT 6 / coalesce(r.k, 0) AS q FROM t l LEFT JOIN t r USING (k)",
            "guarded": "SELECT id FROM t WHERE 6 / n > 0 AND n <> 0",
            "filtered": "SELECT sum(6 / n) FILTER (WHERE n <> 0) AS q FROM t",
            "limited": "SELECT 6 / n AS q FROM (SELECT n FROM t ORDER BY n DESC LIMIT 1)",
        }
    )
    table.upsert({"id": [1, 2], "n": [2, 1]})
    rows = {
        name: sorted(row[0] for row in rows_of(views.rows(view))) for name, view in live.items()
    }
    assert rows == {
        "pairs": [6],
        "groups": [3],
        "matched": [3, 6],
        "guarded": [1, 2],
        "filtered": [9],
        "limited": [3],
    }


def test_a_bad_value_in_a_dictionary_or_a_list_fails_only_its_own_row(views):
    words = pa.dictionary(pa.int32(), pa.string())
    table = keyed("t", word=words, list=pa.list_(pa.string()))
    view = views.create("v", "SELECT id, word::INT AS n, list::INT[] AS numbers FROM t")
    texts = ["1", "x", "3"]
    table.upsert({"id": [1, 2, 3], "word": pa.array(texts, words), "list": [[t] for t in texts]})
    assert "'x'" in views.settle(view)
    table.delete([2])
    assert sorted(rows_of(views.rows(view))) == [(1, 1, [1]), (3, 3, [3])]


def test_distinct_on_shows_one_whole_row_of_a_tie(views):
    table = keyed("t", k="int64", a="int64", b="int64")
    table.upsert({"id": [1, 2], "k": [0, 0], "a": [1, 2], "b": [2, 1]})
    view = views.create("v", "SELECT DISTINCT ON (k) k, a, b FROM t ORDER BY k, a + b")
    assert rows_of(views.rows(view)) in ([(0, 1, 2)], [(0, 2, 1)])
