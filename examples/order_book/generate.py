"""Writes a feed of order events to standard output: `python generate.py EVENTS > feed.csv`."""

import random
import sys
from collections.abc import Iterator
from itertools import count, islice

HEADER = "id,price,volume,action,direction\n"
DEPTH = 500


def events(seed: int = 0) -> Iterator[str]:
    """Endless lines of orders around a wandering price, on a book that never crosses."""
    rng = random.Random(seed)
    live: dict[int, tuple[int, str]] = {}
    mid_cents = 500_000

    def line(order: int, action: str) -> str:
        cents, side = live.pop(order) if action == "deleted" else live[order]
        return f"{order},{cents / 100},{rng.randint(1, 10**8) / 10**8},{action},{side}\n"

    for order in count(1):
        if rng.random() < 0.1:
            mid_cents += rng.choice((-25, 25))
            for taken in [other for other, (cents, _) in live.items() if cents == mid_cents]:
                yield line(taken, "deleted")
        side, away = rng.choice((("bid", -25), ("ask", 25)))
        live[order] = mid_cents + away * (1 + int(rng.expovariate(0.05))), side
        yield line(order, "created")
        if rng.random() < 0.2:
            yield line(rng.choice(list(live)), "changed")
        if rng.random() < len(live) / DEPTH:
            yield line(rng.choice(list(live)), "deleted")


if __name__ == "__main__":
    sys.stdout.write(HEADER)
    sys.stdout.writelines(islice(events(), int(sys.argv[1])))
