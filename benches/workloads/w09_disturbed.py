"""Upserts while another process subscribes, takes snapshots and holds one for good."""

from functools import partial

from ..upsert import from_python, from_rust
from ..workload import Contender, Target, Workload, speedup

SIZES = {"one row": 1, "1,000 rows": 1000}
WAYS = {"alone": "ticktable", "disturbed": "ticktable-read", "snapshots held": "ticktable-held"}

CONTENDERS: dict[str, Contender] = {
    f"{size}, {way}": partial(from_rust, contender, batch_rows)
    for size, batch_rows in SIZES.items()
    for way, contender in WAYS.items()
}
CONTENDERS["Perspective, 1,000 rows, one subscriber"] = partial(
    from_python, "perspective", 1000, subscribed=True
)

WORKLOAD = Workload(
    "9",
    "Rust, upserts with a subscriber and a reader",
    CONTENDERS,
    [
        Target(f"{size}: rate ÷ ours alone", speedup(f"{size}, disturbed", f"{size}, alone"), 0.5)
        for size in SIZES
    ],
    setup="""One other process gets every update, and the writer waits rather than lap it. It also
    holds one snapshot throughout, and takes another every millisecond to read a row. With
    *snapshots held*, it keeps each of those until it has the next.""",
)
