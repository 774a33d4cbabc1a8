"""The processor time of a subscriber to a table that nobody writes."""

import time

import ticktable as tt

from ..process import check
from ..ticks import SCHEMA
from ..workload import Figures, Job, Target, Workload, figure

CPU = "% of a core"


def idle(job: Job) -> Figures:
    updates = tt.create("ticks", SCHEMA, store=job.directory).subscribe()
    next(updates)
    time.sleep(0.3)  # numpy's threads spin for a while after they start.
    started, used = time.monotonic(), time.process_time()
    check(updates.poll(2 * job.seconds) is None, "an update came from nowhere")
    share = (time.process_time() - used) / (time.monotonic() - started)
    return Figures(other={CPU: 100 * share})


WORKLOAD = Workload(
    "idle",
    "Python, a subscriber with nothing to read",
    {"ticktable": idle},
    [Target(CPU, figure(CPU, "ticktable"), at_most=0.1)],
    setup="""The processor time of the whole process. A sleeper looks up ten times a second, in case
    a writer died between its commit and its wake-up call.""",
)
