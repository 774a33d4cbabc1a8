"""How soon the next writer commits after the holder of the writer lock is killed.

The time runs from just before the signal until the next commit returns. It includes the kernel
taking the dead process apart, which has touched every page of the table's rows.
"""

import random
import statistics
import time

from processes import Worker

import ticktable as tt


def report_resumption(rust_program, rows, kills, seed):
    name, dice, delays_ms = f"resume-{rows}", random.Random(seed), []
    table = tt.create(name, {"id": "int64", "value": "int64"}, key="id", write_timeout=120)
    for start in range(0, rows, 100_000):
        ids = range(start, min(rows, start + 100_000))
        table.append({"id": ids, "value": ids})
    probe = tt.open(name, write_timeout=0)

    def commit():
        table.upsert({"id": 0, "value": len(delays_ms)})
        delays_ms.append((time.perf_counter() - killed_at) * 1000)

    while len(delays_ms) < kills:
        with Worker(rust_program, "rust", "overwrite", name, dice.getrandbits(31), name) as holder:
            holder.wait_for_steps(100)
            if holder.stop_inside_commit(probe, dice, tries=100):
                killed_at = time.perf_counter()
                holder.kill(meanwhile=commit)
    tt.drop(name)
    median, p99 = statistics.median(delays_ms), sorted(delays_ms)[kills * 99 // 100]
    print(f"{rows:>9,} rows: the next writer resumes in {median:.1f} ms (p99 {p99:.1f} ms)")
