"""Append one row in Python, until a sleeping subscriber has read a value of it."""

import contextlib
import ctypes
import shutil
import struct
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import iceoryx2 as iox  # type: ignore[import-untyped]
import numpy as np
import pyarrow as pa
import redis
import zmq
from pyarrow import flight

import ticktable as tt

from ..process import check, start_partner
from ..ticks import COLUMNS, SCHEMA, TICK, time_each
from ..workload import Contender, Figures, Job, Target, Workload, ratio

ROUND_TRIPS = 30_000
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
        rows = node.service_builder(name).publish_subscribe(Tick).open_or_create()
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
        while True:
            listener.blocking_wait()
            if (sample := subscriber.receive()) is not None:
                return Tick.from_address(sample.payload_ptr).id  # type: ignore[no-any-return]

    return send, receive


def zeromq_link(job: Job, end: int) -> Link:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PAIR)
    (socket.bind if end else socket.connect)(f"ipc://{job.directory}/socket")
    return lambda id: socket.send(ROW.pack(id, 1, 2.5, 3)), lambda: ROW.unpack(socket.recv())[0]


def redis_link(job: Job, end: int) -> Link:
    path = job.directory / "socket"
    if end:
        check(shutil.which("redis-server"), "redis-server is not installed")
        options = ["--port", "0", "--unixsocket", str(path), "--save", ""]
        subprocess.Popen(["redis-server", *options], cwd=job.directory, stdout=subprocess.DEVNULL)
        while not path.exists():
            time.sleep(0.01)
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


class EchoServer(flight.FlightServerBase):  # type: ignore[misc]
    def do_exchange(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        with contextlib.suppress(StopIteration):
            echo(flight_stream(reader, writer))


def flight_echo(ready: Callable[[], None], location: str) -> None:
    server = EchoServer(location)
    ready()
    server.serve()


def flight_latency(job: Job) -> Figures:
    location = f"grpc+unix://{job.directory}/socket"
    start_partner(flight_echo, location)
    client = flight.connect(location)
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_command("echo"))
    return ping(flight_stream(reader, writer), job)


def echo(link: Link) -> None:
    send, receive = link
    while True:
        send(receive())


def ping(link: Link, job: Job) -> Figures:
    send, receive = link

    def round_trip(id: int) -> None:
        send(id)
        check(receive() == id, "another row came back")

    return Figures.of(time_each(range(job.scaled(ROUND_TRIPS)), round_trip) / 2)


def echo_over(ready: Callable[[], None], open_link: Callable[[Job, int], Link], job: Job) -> None:
    link = open_link(job, 1)
    ready()
    echo(link)


def latency(open_link: Callable[[Job, int], Link], job: Job) -> Figures:
    start_partner(echo_over, open_link, job)
    return ping(open_link(job, 0), job)


PEERS: dict[str, Contender] = {
    "iceoryx2": partial(latency, iceoryx2_link),
    "ZeroMQ": partial(latency, zeromq_link),
    "Redis": partial(latency, redis_link),
    "Flight": flight_latency,
}
WORKLOAD = Workload(
    "3",
    "Python, one row to a sleeping subscriber",
    {"ticktable": partial(latency, ticktable_link), **PEERS},
    [Target("p50 ÷ the best peer's", ratio("p50", "ticktable", *PEERS), at_most=0.6)],
)
