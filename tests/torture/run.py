"""Kills and stops writers and readers in three languages, and fails if a promise breaks.

The seed fixes each lane's workers and their dice. How they interleave is up to the scheduler, so a
failure may take several runs to repeat.
"""

import argparse
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from contextlib import ExitStack

from lanes import LANES, end_lanes, kills_left, run_lane
from processes import PATIENCE_SECONDS, Worker, die_with
from resume import report_resumption
from rules import TABLES, Violation, create_tables, require, whole_version

import ticktable as tt

# Room for a copy of the table for each pin that the workers can hold at once.
MOST_TABLE_BYTES = 32 << 20


def run_lanes(options, witnesses):
    kills_left.value = options.kills
    forking = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(len(LANES), forking, die_with, [os.getpid()]) as pool:
        lanes = [pool.submit(run_lane, n, options.seed, options.worker) for n in range(len(LANES))]
        try:
            while not wait(lanes, timeout=0.5, return_when=FIRST_COMPLETED).done:
                for witness in witnesses:
                    witness.expect_alive()
        finally:
            end_lanes()
        return sum((lane.result() for lane in lanes), Counter())


def torture(options):
    create_tables()
    tables = [tt.open(name) for name in TABLES]
    with ExitStack() as stack:
        # For each table, one subscriber is spared, and checks every version that there ever is.
        witnesses = {}
        for table in tables:
            witness = Worker(options.worker, "rust", "block", table.name, 0, table.name)
            stack.enter_context(witness).wait_for_steps(1)
            witnesses[witness] = (table, table.version)
        counts = run_lanes(options, witnesses)
        for witness, (table, first) in witnesses.items():
            witness.wait_for_steps(table.version - first + 1)
            commits = sum(n for source, n in table.positions().items() if source != "feed")
            require(commits == table.version - first, f"{table.name!r} lost a writer's commit")
            witness.kill()
    for table in tables:
        check_remains(table, options.worker)
    return counts


def check_remains(table, rust_program):
    name = table.name
    check = subprocess.run([rust_program, "check-once", name], timeout=PATIENCE_SECONDS)
    require(check.returncode == 0, f"{name!r} fails its check")
    with table.snapshot() as snapshot:
        whole_version(name, snapshot.version, snapshot)
    stats = table.stats()
    require(not stats["readers"], f"{name!r} has readers left: {stats['readers']}")
    require(stats["bytes"] <= MOST_TABLE_BYTES, f"{name!r} has grown to {stats['bytes']} bytes")
    print(f"{name:>6}: {table.version:,} versions, {stats['bytes'] / 2**20:.1f} MiB, no leak")


def report(counts, seconds):
    for language in ("rust", "python", "node"):
        own = sorted((key[1], n) for key, n in counts.items() if key[0] == language)
        print(f"{language:>6}:", ", ".join(f"{what} {n:,}" for what, n in own))
    print(
        f"no violation in {counts['kills']:,} kills ({counts['kills inside a commit']:,} known to "
        f"be inside a commit), {counts['stops']:,} stops and {counts['laps']:,} laps, "
        f"in {seconds:.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worker", required=True, help="the program torture-worker")
    parser.add_argument("--seed", type=int, default=random.getrandbits(31))
    parser.add_argument("--kills", type=int, default=10_000)
    parser.add_argument("--timed-kills", type=int, default=200, help="for each size of table")
    parser.add_argument("--timed-rows", type=int, nargs="*", default=[1000, 5_000_000])
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print(f"seed {options.seed}")
    with tempfile.TemporaryDirectory(prefix="ticktable-torture-", dir="/dev/shm") as store:
        os.environ["TICKTABLE_DIR"] = store
        try:
            began = time.monotonic()
            report(torture(options), time.monotonic() - began)
            for rows in options.timed_rows:
                report_resumption(options.worker, rows, options.timed_kills, options.seed)
        except (Violation, tt.Error) as violation:
            sys.exit(f"VIOLATION with seed {options.seed}: {violation}")


if __name__ == "__main__":
    main()
