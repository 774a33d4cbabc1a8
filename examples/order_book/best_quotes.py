"""Follows the table `orders`, and publishes each change of the best bid or offer to `quotes`.

It stops at the version tagged "end", and prints the figures of the book at each checkpoint.
"""

import json
import math
import sys
import time
from bisect import bisect_left, insort
from collections.abc import Collection
from typing import Any

import ticktable as tt

Order = dict[str, Any]
QUOTE_SCHEMA = {
    "book_version": "int64",
    "bid": "double",
    "ask": "double",
    "ordered_us": "int64",
    "quoted_us": "int64",
}


class Replica:
    """A copy of the book, built from updates alone."""

    def __init__(self) -> None:
        self.orders: dict[int, Order] = {}
        self.prices: dict[str, list[float]] = {"bid": [], "ask": []}

    def apply(self, update: tt.Update) -> None:
        if update.is_snapshot:
            self.orders, self.prices = {}, {"bid": [], "ask": []}
        for order in update.removed.to_pylist() + update.previous.to_pylist():
            del self.orders[order["id"]]
            prices = self.prices[order["side"]]
            del prices[bisect_left(prices, order["price"])]
        for order in update.added.to_pylist() + update.modified.to_pylist():
            self.orders[order["id"]] = order
            insort(self.prices[order["side"]], order["price"])

    def best(self) -> dict[str, float | None]:
        bids, asks = self.prices["bid"], self.prices["ask"]
        return {"bid": bids[-1] if bids else None, "ask": asks[0] if asks else None}


def figures(orders: Collection[Order]) -> dict[str, object]:
    bids = [order["price"] for order in orders if order["side"] == "bid"]
    asks = [order["price"] for order in orders if order["side"] == "ask"]
    return {
        "orders": len(orders),
        "bids": len(bids),
        "volume_e8": str(sum(math.floor(order["volume"] * 1e8 + 0.5) for order in orders)),
        "best_bid": max(bids, default=None),
        "best_ask": min(asks, default=None),
    }


def main(checkpoint_every: int) -> None:
    book = tt.open("orders")
    quotes = tt.create("quotes", QUOTE_SCHEMA, exist_ok=True, keep_rows=100_000)
    replica = Replica()
    replicated = {}
    best = version = None

    # "block" makes the publisher wait rather than lap us, so the replica sees every version.
    with book.subscribe(on_lag="block") as updates:
        print(json.dumps("subscribed"), flush=True)
        while True:
            update = updates.poll(0.1)
            if update is None:
                if book.tags().get("end") == version:
                    break
                continue
            version = update.version
            replica.apply(update)
            if replica.best() != best:
                best = replica.best()
                ordered_us = update.committed_at_ns // 1000
                times = {"ordered_us": ordered_us, "quoted_us": time.time_ns() // 1000}
                quotes.append({"book_version": version, **best, **times})
            if version % checkpoint_every == 0:
                replicated[version] = figures(replica.orders.values())
    quotes.tag("end")

    report: dict[str, dict[int, object]] = {"snapshot": {}, "replica": {}}
    for tagged in book.tags().values():
        with book.snapshot(version=tagged) as snapshot:
            report["snapshot"][tagged] = figures(snapshot.to_pylist())
        at_end = tagged == version
        report["replica"][tagged] = (
            figures(replica.orders.values()) if at_end else replicated[tagged]
        )
    print(json.dumps(report))


if __name__ == "__main__":
    main(int(sys.argv[1]))
