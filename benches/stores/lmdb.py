"""LMDB: a writable map with no syncing, and the unnamed database, which spares a second tree."""

import lmdb
import numpy as np

from ..ticks import TICK, Ticks, first_ticks
from ..workload import Job
from . import PACKED_TICK, Store, pack


def filled(job: Job, rows: int) -> lmdb.Environment:
    environment = lmdb.open(
        str(job.directory),
        map_size=1 << 30,
        writemap=True,
        sync=False,
        metasync=False,
        meminit=False,
    )
    with environment.begin(write=True) as loading:
        loading.cursor().putmulti(pack(first_ticks(rows)), append=True)
    return environment


def load(job: Job, rows: int, batch_rows: int) -> Store:
    begin = filled(job, rows).begin

    def put_one(item: tuple[bytes, bytes]) -> None:
        transaction = begin(None, None, True)
        transaction.put(*item)
        transaction.commit()

    def put_many(items: list[tuple[bytes, bytes]]) -> None:
        transaction = begin(None, None, True)
        transaction.cursor().putmulti(items)
        transaction.commit()

    def read_all() -> Ticks:
        with begin() as reading:
            stored = b"".join(map(b"".join, reading.cursor()))
        return np.frombuffer(stored, PACKED_TICK).astype(TICK)

    if batch_rows == 1:
        return Store(lambda commit: pack(commit)[0], put_one, read_all)
    return Store(pack, put_many, read_all)
