"""Perspective: an indexed table inside this process, updated with Arrow bytes."""

from typing import Any

import perspective  # type: ignore[import-untyped]
import pyarrow as pa

from ..process import check
from ..ticks import SCHEMA, Ticks, first_ticks, from_table, to_batch
from ..workload import Job
from . import Store, last_of_each


def to_stream(ticks: Ticks) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, SCHEMA) as stream:
        stream.write_batch(to_batch(last_of_each(ticks)))
    return bytes(sink.getvalue())


def new_table(stream: bytes) -> Any:
    return perspective.Server().new_local_client().table(stream, index="id")


def load(job: Job, rows: int, batch_rows: int, subscribed: bool = False) -> Store:
    table = new_table(to_stream(first_ticks(rows)))
    deltas: list[bytes] = []
    if subscribed:
        table.view().on_update(lambda port, delta: deltas.append(delta), mode="row")

    def read_all() -> Ticks:
        check(bool(deltas) == subscribed, "the subscriber got nothing")
        return from_table(pa.ipc.open_stream(table.view().to_arrow()).read_all())

    return Store(to_stream, table.update, read_all)
