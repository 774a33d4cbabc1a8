"""Ways to pass a row between two Python processes."""

import ctypes
import struct
from collections.abc import Callable
from typing import Any

import iceoryx2 as iox  # type: ignore[import-untyped]
import numpy as np
import pyarrow as pa
import redis
import zmq

import ticktable as tt

from .servers import start_redis
from .ticks import COLUMNS, SCHEMA, TICK
from .workload import Job

ROW = struct.Struct("qqdq")

Link = tuple[Callable[[int], object], Callable[[], int]]
"""Sends a row with some id; and sleeps until a row arrives, and gives its id.

Each link is opened as `link(job, end)`. End `n` sends on channel `n`, and end 1 opens first.
"""


def ticktable_link(job: Job, end: int) -> Link:
    outgoing, incoming = (
        tt.create(f"channel-{n}", SCHEMA, exist_ok=True, store=job.directory)
        for n in (end, 1 - end)
    )
    updates = incoming.subscribe()
    next(updates)
    return (
        lambda id: outgoing.append({"id": id, "ts": 1, "price": 2.5, "size": 3}),
        lambda: next(updates).added.value(0, "id"),
    )


class Tick(ctypes.Structure):
    _fields_ = tuple((name, np.ctypeslib.as_ctypes_type(TICK[name])) for name in COLUMNS)


def iceoryx2_link(job: Job, end: int) -> Link:
    iox.set_log_level(iox.LogLevel.Error)
    config = iox.config.default()
    config.global_cfg.root_path = iox.Path.new(str(job.directory))
    config.global_cfg.prefix = iox.FileName.new(job.directory.name)
    node = iox.NodeBuilder.new().config(config).create(iox.ServiceType.Ipc)

    def channel(n: int) -> tuple[Any, Any]:
        name = iox.ServiceName.new(f"channel-{n}")
        rows = node.service_builder(name).publish_subscribe(Tick)
        rows = rows.subscriber_max_buffer_size(256).enable_safe_overflow(False).open_or_create()
        return rows, node.service_builder(name).event().open_or_create()

    (rows_out, events_out), (rows_in, events_in) = channel(end), channel(1 - end)
    publisher = rows_out.publisher_builder().create()
    notifier = events_out.notifier_builder().create()
    subscriber = rows_in.subscriber_builder().create()
    listener = events_in.listener_builder().create()

    def send(id: int) -> None:
        publisher.send_copy(Tick(id, 1, 2.5, 3))
        notifier.notify()

    def receive() -> int:
        while (sample := subscriber.receive()) is None:
            listener.blocking_wait()
        return Tick.from_address(sample.payload_ptr).id  # type: ignore[no-any-return]

    return send, receive


def zeromq_link(job: Job, end: int) -> Link:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PAIR)
    (socket.bind if end else socket.connect)(f"ipc://{job.directory}/socket")
    return lambda id: socket.send(ROW.pack(id, 1, 2.5, 3)), lambda: ROW.unpack(socket.recv())[0]


def redis_link(job: Job, end: int) -> Link:
    path = start_redis(job) if end else job.directory / "redis"
    # Bare connections skip the client's pool and its bookkeeping of subscriptions.
    connect: Any = redis.UnixDomainSocketConnection
    outgoing, incoming = (connect(str(path), protocol=2) for _ in range(2))
    incoming.send_command("SUBSCRIBE", 1 - end)
    incoming.read_response()
    outgoing.send_command("CLIENT", "REPLY", "OFF")
    return (
        lambda id: outgoing.send_command("PUBLISH", end, ROW.pack(id, 1, 2.5, 3)),
        lambda: ROW.unpack(incoming.read_response()[2])[0],
    )


def flight_stream(reader: Any, writer: Any) -> Link:
    # One batch over memory that is changed in place spares building a batch for each row.
    ids = np.zeros(1, np.int64)
    batch = pa.record_batch([pa.array(ids), [1], [2.5], [3]], schema=SCHEMA)
    writer.begin(SCHEMA)

    def send(id: int) -> None:
        ids[0] = id
        writer.write_batch(batch)

    return send, lambda: reader.read_chunk().data.column(0)[0].as_py()
