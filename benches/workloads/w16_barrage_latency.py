"""Write one row, until a callback of Deephaven's Python client has read it."""

import threading
import time
from collections.abc import Callable
from typing import Any

import ticktable as tt

from ..network import Server, start_deephaven, start_ticktable
from ..process import check, start_partner
from ..ticks import SCHEMA
from ..workload import Figures, Job, Target, Workload, figure, ratio

ROWS = 2400
# Longer than either server needs for a row, and out of step with Deephaven's cycle.
PAUSE_SECONDS = 0.0023
IDLE = "% of a core when idle"

DEEPHAVEN_TABLE = """
import threading, time
from deephaven import DynamicTableWriter, dtypes
writer = DynamicTableWriter(
    {"id": dtypes.int64, "ts": dtypes.int64, "price": dtypes.double, "size": dtypes.int64}
)
ticks = writer.table
def write(rows, pause):
    for id in range(rows):
        writer.write_row(id, time.monotonic_ns(), 2.5, 3)
        time.sleep(pause)
"""


def listen(server: Server, session: Any, start_writing: Callable[[], None], job: Job) -> Figures:
    import pydeephaven

    rows, done = job.scaled(ROWS), threading.Event()
    ids: list[int] = []
    samples_ns: list[int] = []

    def on_update(update: Any) -> None:
        if added := update.added(["id", "ts"]):
            stamps, now = added["ts"].to_pylist(), time.monotonic_ns()
            samples_ns.extend(now - stamp for stamp in stamps)
            ids.extend(added["id"].to_pylist())
        if len(ids) >= rows:
            done.set()

    listener = pydeephaven.listen(session.open_table("ticks"), on_update)
    listener.start()
    start_writing()
    check(done.wait(120) and ids == list(range(rows)), "rows are missing or out of order")
    idle_share = min(cpu_share(server, job.seconds) for _ in range(2))
    listener.stop()
    return Figures.of(samples_ns, other={IDLE: 100 * idle_share})


def cpu_share(server: Server, seconds: float) -> float:
    used, started = server.cpu_ns(), time.monotonic_ns()
    time.sleep(seconds)
    return (server.cpu_ns() - used) / (time.monotonic_ns() - started)


def write(ready: Callable[[], None], job: Job) -> None:
    table = tt.open("ticks", store=job.directory)
    ready()
    for id in range(job.scaled(ROWS)):
        table.append({"id": id, "ts": time.monotonic_ns(), "price": 2.5, "size": 3})
        time.sleep(PAUSE_SECONDS)


def from_ticktable(job: Job) -> Figures:
    tt.create("ticks", SCHEMA, store=job.directory)
    server = start_ticktable(job)
    return listen(server, server.session(), lambda: start_partner(write, job), job)


def from_deephaven(job: Job) -> Figures:
    server = start_deephaven(job)
    session = server.session()
    session.run_script(DEEPHAVEN_TABLE)
    script = f"threading.Thread(target=write, args=({job.scaled(ROWS)}, {PAUSE_SECONDS})).start()"
    return listen(server, session, lambda: session.run_script(script), job)


WORKLOAD = Workload(
    "16",
    "One row to a `pydeephaven-ticking` callback",
    {"ticktable": from_ticktable, "Deephaven": from_deephaven},
    [
        Target("p50 ÷ Deephaven's", ratio("p50", "ticktable", "Deephaven"), at_most=0.5),
        Target(IDLE, figure(IDLE, "ticktable"), at_most=1),
    ],
    setup="A Python writer stamps and appends a row every 2.3 ms, and the stock client's callback "
    "reads the stamp, over loopback TCP. Our writer is a third process. Deephaven's runs inside "
    "its server, on a `DynamicTableWriter`, with a cycle and an update interval of 1 ms. The idle "
    "figure is the server's, in the quieter of two seconds, with the client still subscribed.",
)
