"""Depth by price level, and the best bid and offer on top of it, tick in every kind of client."""

import csv
import gzip
import itertools
import json
import subprocess

import pytest
from programs import LONG, peer
from reference_book import ReferenceBook
from viewing import Views, tuples

import ticktable as tt

# Bitstamp's feed opens with its whole book, of some 6,000 orders.
SHORT_EVENTS = {"bitstamp_feed": 9_000, "generated_feed": 1_000}
CHECKS = 5
DEPTH = """SELECT side, price, sum(volume) AS volume, count(*) AS orders
           FROM book GROUP BY side, price ORDER BY price DESC, side"""
BEST = """SELECT max(price) FILTER (WHERE side = 'bid') AS bid,
                 min(price) FILTER (WHERE side = 'ask') AS ask FROM depth"""


class Follower:
    """A list that follows a sorted table by position."""

    def __init__(self, table):
        self.updates, self.rows, self.count = table.subscribe(), [], 0

    def catch_up(self):
        while update := self.updates.poll(0):
            assert update.is_snapshot == (self.count == 0)
            for at in sorted([*update.removed_at, *update.previous_at], reverse=True):
                del self.rows[at]
            coming = tuples(update.added) + tuples(update.modified)
            for at, row in sorted(
                zip([*update.added_at, *update.modified_at], coming, strict=True)
            ):
                self.rows.insert(at, row)
            self.count += 1
        return [[list(row) for row in self.rows], self.count]


def replay(feed, book):
    """Commits one event at a time."""
    with (gzip.open if feed.suffix == ".gz" else open)(feed, "rt") as file:
        for line in csv.DictReader(file):
            row = {"price": float(line["price"]), "volume": float(line["volume"])}
            if line["action"] == "deleted":
                yield book.delete([int(line["id"])])
            else:
                yield book.upsert(row | {"id": int(line["id"]), "side": line["direction"]})


def numbers(grid, column):
    return [float(text.replace(",", "")) for text in grid.column(column) if text and text != "null"]


@pytest.mark.parametrize("source", SHORT_EVENTS)
def test_the_book_ticks_in_python_node_and_the_browser(request, source, start, console):
    feed, views = request.getfixturevalue(source), Views(start)
    columns = {"id": "int64", "price": "float64", "volume": "float64", "side": "string"}
    book, reference = tt.create("book", columns, key="id"), ReferenceBook(feed)
    tables = views.create_all({"depth": DEPTH, "best": BEST})
    in_python = [Follower(table) for table in tables.values()]
    node = start(
        [*peer("node", "follow_view"), *tables], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    assert node.stdout.readline()
    depth_grid, best_grid = console("depth"), console("best")

    events, quotes = replay(feed, book), set()
    between_checks = (reference.events if LONG else SHORT_EVENTS[source]) // CHECKS
    for _ in range(CHECKS):
        *_, event = itertools.islice(events, between_checks)
        assert [views.settle(table) for table in tables.values()] == [None, None]
        levels = reference.query(event, DEPTH)
        [(bid, ask)] = reference.query(event, BEST.replace("depth", "book"))
        quotes.add((bid, ask))

        replicas = [follower.catch_up() for follower in in_python]
        (depth, _), (best, _) = replicas
        assert depth == [[*it[:2], pytest.approx(it[2], rel=1e-12), it[3]] for it in levels]
        assert best == [[bid, ask]]

        print(json.dumps([it.version for it in tables.values()]), file=node.stdin, flush=True)
        assert json.loads(node.stdout.readline()) == replicas

        depth_grid.shows("orders", [str(level[3]) for level in levels[:10]])
        for grid, column, expected in (
            (depth_grid, "price", [level[1] for level in levels[:10]]),
            (best_grid, "bid", [bid] if bid else []),
            (best_grid, "ask", [ask] if ask else []),
        ):
            grid.until(lambda it=(grid, column), top=expected: numbers(*it)[:10] == top)
    assert len(quotes) > 1
