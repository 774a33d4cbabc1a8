"""Large batches to a subscriber that sums a column, from Rust and over sockets."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import zmq
from pyarrow import flight

from .process import check, in_rust, start_partner
from .ticks import BATCH_ROWS, COLUMNS, SCHEMA, first_batches, time_each
from .workload import Figures, Job

SOURCES = 3
"""Batches are sent in turn from a few, so that a lost or repeated one gives a wrong sum."""


def from_rust(contender: str, batches: int, retained_rows: int, job: Job) -> Figures:
    return in_rust(
        "bulk", contender, job, rows=job.scaled(retained_rows), samples=job.scaled(batches)
    )


def sources() -> list[pa.RecordBatch]:
    return list(first_batches(SOURCES * BATCH_ROWS))


def time_sums(next_sizes: Callable[[], Any], job: Job) -> Figures:
    def step(expected: int) -> None:
        check(next_sizes().sum() == expected, "a batch has a wrong sum")

    sums = [batch["size"].to_numpy().sum() for batch in sources()]
    return Figures.of(time_each(itertools.cycle(sums), step, job.seconds), rows=BATCH_ROWS)


def zeromq_socket() -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PAIR)
    socket.hwm = 4  # A short queue stays in the cache.
    socket.sndbuf = socket.rcvbuf = 4 << 20
    return socket


def zeromq_sender(ready: Callable[[], None], address: str) -> None:
    socket = zeromq_socket()
    socket.bind(address)
    messages = [np.concatenate([c.to_numpy().view("i8") for c in b.columns]) for b in sources()]
    ready()
    for message in itertools.cycle(messages):
        socket.send(message.data, copy=False)


def over_zeromq(job: Job) -> Figures:
    address = f"ipc://{job.directory}/socket"
    start_partner(zeromq_sender, address)
    socket = zeromq_socket()
    socket.connect(address)

    def next_sizes() -> Any:
        columns = np.frombuffer(socket.recv(copy=False).buffer, "i8").reshape(len(COLUMNS), -1)
        return columns[COLUMNS.index("size")]

    return time_sums(next_sizes, job)


class BatchServer(flight.FlightServerBase):  # type: ignore[misc]
    def do_get(self, context: Any, ticket: Any) -> Any:
        # A table that repeats the batches takes no memory, and is sent without Python's help.
        return flight.RecordBatchStream(pa.Table.from_batches(sources() * 5000, SCHEMA))


def flight_sender(ready: Callable[[], None], location: str) -> None:
    server = BatchServer(location)
    ready()
    server.serve()


def over_flight(job: Job) -> Figures:
    location = f"grpc+unix://{job.directory}/socket"
    start_partner(flight_sender, location)
    client = flight.connect(location)
    reader = client.do_get(flight.Ticket(b"ticks"))
    figures = time_sums(lambda: reader.read_chunk().data["size"].to_numpy(), job)
    reader.cancel()
    return figures
