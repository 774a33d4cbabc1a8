import gzip
import subprocess

import pytest
from programs import PATIENCE_SECONDS, rust
from reference_book import ReferenceBook, as_tuples

import ticktable as tt

VERSIONS = 100
ROWS = 20


class Viewport:
    """The rows of a window, rebuilt from the positions in its updates."""

    def __init__(self, table, **window):
        self.table, self.window = table, window
        self.updates = table.subscribe(**window, on_lag="error")
        self.rows = []

    def apply(self, update):
        if update.is_snapshot:
            self.rows = []
        for position in sorted([*update.removed_at, *update.previous_at], reverse=True):
            del self.rows[position]
        positions = [*update.added_at, *update.modified_at]
        arrivals = as_tuples(update.added) + as_tuples(update.modified)
        for position, row in sorted(zip(positions, arrivals, strict=True)):
            self.rows.insert(position, row)

    def catch_up(self):
        while (update := self.updates.poll(0)) is not None:
            self.apply(update)

    def snapshot(self):
        return as_tuples(self.table.snapshot(**self.window))


@pytest.mark.parametrize("feed_name", ["generated_feed", "bitstamp_feed"])
def test_a_viewport_on_the_sorted_book_equals_duckdb_at_100_versions(request, start, feed_name):
    feed = request.getfixturevalue(feed_name)
    reference = ReferenceBook(feed)
    with (gzip.open if feed.suffix == ".gz" else open)(feed, "rt") as file:
        header, *events = file
    command = [*rust("order-book"), "publish", "--sorted", "/dev/stdin"]
    pipe = start(command, stdin=subprocess.PIPE).stdin
    print(header, end="", file=pipe, flush=True)
    orders = tt.open("orders", timeout=PATIENCE_SECONDS)

    # The ends of a real book hardly move, so one window starts where the trading is.
    [(best_bid,)] = reference.query(
        len(events) // 2, "SELECT max(price) FROM book WHERE side = 'bid'"
    )
    viewports = {
        f"FROM book ORDER BY price, id LIMIT {ROWS}": Viewport(orders, rows=slice(ROWS)),
        f"FROM (FROM book ORDER BY price DESC, id DESC LIMIT {ROWS}) ORDER BY price, id": Viewport(
            orders, rows=slice(-ROWS, None)
        ),
        f"FROM book WHERE price >= {best_bid} ORDER BY price, id LIMIT {ROWS}": Viewport(
            orders, rows=slice(ROWS), between=(best_bid, float("inf"))
        ),
    }

    seen = set()
    step = len(events) // VERSIONS
    for version in range(step, step * VERSIONS + 1, step):
        print(*events[version - step : version], sep="", end="", file=pipe, flush=True)
        assert orders.wait(version - 1, PATIENCE_SECONDS) == version
        for query, viewport in viewports.items():
            viewport.catch_up()
            expected = reference.query(version, query)
            assert viewport.rows == expected, f"{query}, at version {version}"
            assert viewport.snapshot() == expected
            seen.add(tuple(expected))
    assert len(seen) > VERSIONS / 2, "the windows hardly changed, so little was tested"
