"""A feed of order events, replayed with nulls into one table of each kind."""

import csv
import gzip
import itertools

import pyarrow as pa
from programs import LONG

import ticktable as tt

SHORT_EVENTS = 4_000
KEPT_EVENTS = 1_500
SCHEMA = pa.schema(
    {
        "event": pa.int64(),
        "id": pa.int64(),
        "price": pa.float64(),
        "volume": pa.float64(),
        "side": pa.string(),
        "changes": pa.int32(),
        "is_bid": pa.bool_(),
        "time": pa.timestamp("ns", "UTC"),
    }
)


class Replay:
    """Writes `events`, `book` and `ladder`, and keeps in plain Python what they should hold."""

    def __init__(self, feed):
        self.feed, self.log, self.orders = feed, [], {}
        self.events = tt.create("events", SCHEMA, keep_rows=KEPT_EVENTS)
        self.book = tt.create("book", SCHEMA, key="id")
        self.ladder = tt.create("ladder", SCHEMA, key="id", order_by=[("price", "descending")])

    def steps(self):
        """Commits one event at a time, and yields its number."""
        with (gzip.open if self.feed.suffix == ".gz" else open)(self.feed, "rt") as file:
            lines = itertools.islice(csv.DictReader(file), None if LONG else SHORT_EVENTS)
            for event, line in enumerate(lines):
                self.commit(as_row(event, line), line["action"] == "deleted")
                yield event

    def commit(self, row, is_deleted):
        self.log.append(row)
        self.events.append(row)
        for table in self.book, self.ladder:
            table.delete([row["id"]]) if is_deleted else table.upsert(row)
        self.orders[row["id"]] = row
        if is_deleted:
            del self.orders[row["id"]]

    def expected(self):
        """The rows of each table: those of `book` by id, and the others in their own order."""
        by_id = sorted(self.orders.values(), key=lambda row: row["id"])
        by_price = sorted(by_id, key=lambda row: -row["price"])
        rows = {"events": self.log[-KEPT_EVENTS:], "book": by_id, "ladder": by_price}
        return {name: pa.Table.from_pylist(it, SCHEMA) for name, it in rows.items()}


def as_row(event, line):
    values = {
        "volume": float(line["volume"]),
        "side": line["direction"],
        "changes": event % 5,
        "is_bid": line["direction"] == "bid",
        "time": 1_777_689_383_201_000_000 + event,
    }
    # Each column is null at a rhythm of its own, so values become null and come back.
    nulled = zip(values.items(), (3, 5, 7, 11, 13), strict=True)
    row = {"event": event, "id": int(line["id"]), "price": float(line["price"])}
    return row | {name: value if event % period else None for (name, value), period in nulled}


def comparable(name, table):
    """A keyed table has no order to agree on."""
    table = table.cast(SCHEMA)
    return table.sort_by("id") if name == "book" else table
