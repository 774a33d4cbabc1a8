"""Sum a column of a snapshot of 10M ticking rows, in Node."""

from functools import partial

from ..in_node import in_node
from ..process import check
from ..ticking import KINDS, ROWS, changed_id, scan_targets, start_ticking
from ..ticks import BATCH_ROWS
from ..workload import Figures, Job, Workload


def expected_sums(key: str | None, rows: int, last_version: int) -> dict[int, float]:
    """The sum of `price` at each version, which a float holds exactly."""
    loaded, quarters = -(-rows // BATCH_ROWS), rows * (rows - 1) // 2
    sums, times = {loaded: quarters / 4}, dict[int, int]()
    for ts in range(1, last_version - loaded + 1):
        id = changed_id(key, rows, ts)
        quarters += ts - times.get(id, 0) if key else id + ts
        sums[loaded + ts], times[id] = quarters / 4, ts
    return sums


def scan(key: str | None, job: Job) -> dict[str, Figures]:
    table = start_ticking(key, job)
    ways = in_node("sum.mjs", job.directory, 0.8 * job.seconds)
    sums = expected_sums(key, job.scaled(ROWS), table.version)
    for samples in ways.values():
        check(all(sums[version] == total for _, version, total in samples), "a sum is wrong")
    check(ways["fresh"][-1][1] > ways["fresh"][0][1], "the table did not tick")
    return {way: Figures.of([time for time, _, _ in samples]) for way, samples in ways.items()}


WORKLOAD = Workload(
    "13-node",
    "Sum a column of that snapshot, in Node",
    {kind: partial(scan, key) for kind, key in KINDS.items()},
    scan_targets(KINDS),
    setup="""As workload 13, with a loop over `chunks("price")` that keeps four sums. *Private* is
    one `Float64Array`. A fresh snapshot is closed, and the event loop turns, within its time.""",
)
