"""Append one row in Python, until a sleeping subscriber has read a value of it."""

import contextlib
import itertools
import time
from collections.abc import Callable
from functools import partial
from time import monotonic_ns
from typing import Any

from pyarrow import flight

from .. import links
from ..links import Link
from ..process import check, start_partner, status
from ..ticks import time_each
from ..workload import Contender, Figures, Job, Target, Workload, ratio

PACED_ROWS = 2000
PAUSE_SECONDS = 0.0003


def lead(link: Link, job: Job) -> dict[str, Figures]:
    """Plays ping-pong, and then reads paced rows, whose ids are the times that they were sent."""
    send, receive = link

    def round_trip(id: int) -> None:
        send(id)
        check(receive() == id, "another row came back")

    round_trips_ns = time_each(itertools.count(1), round_trip, job.seconds / 2)
    send(0)
    rows, slept = job.scaled(PACED_ROWS), status("voluntary_ctxt_switches")
    times = [(receive(), monotonic_ns()) for _ in range(rows)]
    sleeps = status("voluntary_ctxt_switches") - slept
    check(receive() == sum(sent for sent, _ in times) % 2**63, "other rows came than were sent")
    latencies_ns = [read - sent for sent, read in times]
    return {
        "asleep": Figures.of(latencies_ns, other={"sleeps a row": sleeps / rows}),
        "ping-pong": Figures.of(round_trips_ns / 2),
    }


def follow(link: Link, job: Job) -> None:
    """Echoes until id 0. Then sends paced rows, and last the sum of their ids."""
    send, receive = link
    while id := receive():
        send(id)
    total = 0
    for _ in range(job.scaled(PACED_ROWS)):
        time.sleep(PAUSE_SECONDS)
        send(now := monotonic_ns())
        total += now
    send(total % 2**63)
    receive()  # Leaving now could take the last rows with it.


def follow_over(ready: Callable[[], None], open_link: Callable[[Job, int], Link], job: Job) -> None:
    link = open_link(job, 1)
    ready()
    follow(link, job)


def over(open_link: Callable[[Job, int], Link], job: Job) -> dict[str, Figures]:
    start_partner(follow_over, open_link, job)
    return lead(open_link(job, 0), job)


class Follower(flight.FlightServerBase):  # type: ignore[misc]
    job: Job

    def do_exchange(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
        with contextlib.suppress(StopIteration):
            follow(links.flight_stream(reader, writer), self.job)


def serve_follower(ready: Callable[[], None], location: str, job: Job) -> None:
    server = Follower(location)
    server.job = job
    ready()
    server.serve()


def over_flight(job: Job) -> dict[str, Figures]:
    location = f"grpc+unix://{job.directory}/socket"
    start_partner(serve_follower, location, job)
    client = flight.connect(location)
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_command("echo"))
    return lead(links.flight_stream(reader, writer), job)


PEERS: dict[str, Contender] = {
    "iceoryx2": partial(over, links.iceoryx2_link),
    "ZeroMQ": partial(over, links.zeromq_link),
    "Redis": partial(over, links.redis_link),
    "Flight": over_flight,
}
asleep, ping_pong = (
    ratio("p50", *(f"{name}, {way}" for name in ("ticktable", *PEERS)))
    for way in ("asleep", "ping-pong")
)
WORKLOAD = Workload(
    "3",
    "Python, one row to a sleeping subscriber",
    {"ticktable": partial(over, links.ticktable_link), **PEERS},
    [
        Target("p50 ÷ the best peer's", asleep, at_most=0.6),
        Target("the same in ping-pong", ping_pong),
    ],
    setup="""As workload 2, with a pause of 300 µs and no process tied to a core. ZeroMQ has `PAIR`
    sockets. Redis has pub/sub on bare connections, with hiredis and no replies to `PUBLISH`. Flight
    has one `DoExchange` stream, and reuses a batch of one row.""",
)
