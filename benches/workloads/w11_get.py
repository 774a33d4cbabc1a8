"""Read the row of a random key."""

import struct
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..process import check, in_rust
from ..stores import KEY_BYTES, lmdb, ticktable
from ..ticks import time_each
from ..upsert import ROWS
from ..workload import Figures, Job, Target, Workload, speedup

GETS = 600_000


def from_rust(contender: str, job: Job) -> Figures:
    return in_rust("get", contender, job, rows=job.scaled(ROWS), samples=job.scaled(2 * GETS))


def time_gets(
    job: Job, to_key: Callable[[int], Any], get: Callable[[Any], None], sizes: list[int]
) -> Figures:
    """`get` adds the `size` of its row to `sizes`. At time 0, that equals the id."""
    ids = np.random.default_rng(0).integers(job.scaled(ROWS), size=job.scaled(GETS)).tolist()
    samples_ns = time_each(list(map(to_key, ids)), get)
    check(sizes == ids, "wrong rows")
    return Figures.of(samples_ns, rows=1)


def from_ticktable(job: Job) -> Figures:
    get: Any = ticktable.filled(job, job.scaled(ROWS)).get
    sizes: list[int] = []
    return time_gets(job, int, lambda key: sizes.append(get(key)["size"]), sizes)


def from_lmdb(job: Job) -> Figures:
    begin: Any = lmdb.filled(job, job.scaled(ROWS)).begin
    unpack = struct.Struct("qdq").unpack
    sizes: list[int] = []
    return time_gets(
        job,
        lambda id: id.to_bytes(KEY_BYTES),
        lambda key: sizes.append(unpack(begin().get(key))[2]),
        sizes,
    )


WORKLOAD = Workload(
    "11",
    "Get one row of 1M",
    {
        "ticktable, Rust": partial(from_rust, "ticktable"),
        "LMDB, Rust": partial(from_rust, "lmdb"),
        "LMDB, Rust, one transaction": partial(from_rust, "lmdb-one-transaction"),
        "ticktable, Python": from_ticktable,
        "LMDB, Python": from_lmdb,
    },
    [
        Target(f"{way}: rate ÷ LMDB's", speedup(f"ticktable, {way}", f"LMDB, {way}"), at_least=1.5)
        for way in ("Rust", "Python")
    ],
    setup="""Each `get` must see the newest commit, so LMDB takes a read transaction for each. With
    *one transaction* it reads a fixed version instead. All four values are decoded.""",
)
