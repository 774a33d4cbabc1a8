"""Redis: a packed row for each key, and one `MSET` a commit, which is encoded beforehand."""

from itertools import chain
from typing import Any

import numpy as np
import redis

from ..servers import start_redis
from ..ticks import TICK, Ticks, first_ticks
from ..workload import Job
from . import KEY_BYTES, PACKED_TICK, Store, pack

ROWS_A_CALL = 10_000


def load(job: Job, rows: int, batch_rows: int) -> Store:
    connect: Any = redis.UnixDomainSocketConnection
    connection = connect(str(start_redis(job)), protocol=2)

    def prepare(commit: Ticks) -> Any:
        return connection.pack_command("MSET", *chain.from_iterable(pack(commit)))

    def call(command: Any) -> Any:
        connection.send_packed_command(command, check_health=False)
        return connection.read_response()

    def read_all() -> Ticks:
        stored = []
        for start in range(0, rows, ROWS_A_CALL):
            ids = np.arange(start, min(start + ROWS_A_CALL, rows), dtype=PACKED_TICK["id"])
            keys = ids.view(f"V{KEY_BYTES}").tolist()
            values = call(connection.pack_command("MGET", *keys))
            stored.append(b"".join(map(bytes.__add__, keys, values)))
        return np.frombuffer(b"".join(stored), PACKED_TICK).astype(TICK)

    first = first_ticks(rows)
    for start in range(0, rows, ROWS_A_CALL):
        call(prepare(first[start : start + ROWS_A_CALL]))
    return Store(prepare, call, read_all)
