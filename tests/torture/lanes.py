"""A lane is a process that starts a worker, torments it, kills it, and starts the next."""

import multiprocessing
import random
import time
from collections import Counter
from itertools import cycle
from typing import NamedTuple

from processes import Worker
from rules import TABLES, require

import ticktable as tt

READERS = ["snapshot", "get", "block", "resync", "merge", "viewport"]


class Lane(NamedTuple):
    language: str
    roles: list[str]
    # A worker lives for up to this many steps: more where starting one costs more.
    steps: int


LANES = [
    *[Lane("rust", ["write"], 10)] * 8,
    *[Lane("rust", [*READERS, "check"], 10)] * 2,
    Lane("python", ["write"], 20),
    Lane("python", READERS, 5),
    Lane("node", ["write"], 60),
    Lane("node", READERS, 20),
]


# Every lane is a fork of one process, and so shares this.
kills_left = multiprocessing.get_context("fork").Value("q", 0)


def claim_kill():
    with kills_left.get_lock():
        kills_left.value -= 1
        return not is_ending()


def is_ending():
    return kills_left.value < 0


def end_lanes():
    kills_left.value = -1


def run_lane(index, seed, rust_program):
    """Goes on while there are kills left, and gives counts of what happened."""
    lane, source = LANES[index], f"lane-{index}"
    dice, counts, positions = random.Random(f"{seed}/{index}"), Counter(), Counter()
    tables = {name: tt.open(name, write_timeout=0) for name in TABLES}
    roles = cycle(dice.sample(lane.roles, len(lane.roles)))
    while claim_kill():
        role = next(roles)
        name = dice.choice(TABLES[:2] if role == "get" else TABLES)
        # Dice of its own, so that timing does not change what the next workers are.
        life = random.Random(worker_seed := dice.getrandbits(31))
        with Worker(rust_program, lane.language, role, name, worker_seed, source) as worker:
            torment(worker, life, lane.steps, counts)
            if role == "write" and life.random() < 0.7:
                counts["kills inside a commit"] += worker.stop_inside_commit(tables[name], life, 8)
            worker.kill()
            steps, laps = worker.tally()
        counts.update({"kills": 1, "laps": laps})
        counts.update({(lane.language, "kills"): 1, (lane.language, role): steps})
        if role == "write":
            acknowledged = positions[name] + steps
            positions[name] = tables[name].positions().get(source, 0)
            # The kill may have come between a commit and its tally.
            require(
                positions[name] - acknowledged in (0, 1),
                f"{worker.name} made commit {acknowledged}, but the table has {positions[name]}",
            )
    return counts


def torment(worker, dice, most_steps, counts):
    worker.wait_for_steps(0)
    # As the run ends, a subscriber's table may have no writer left.
    worker.wait_for_steps(dice.randint(0, most_steps), give_up=is_ending)
    if dice.random() < 0.2:
        worker.stop()
        time.sleep(dice.uniform(0, 0.05))
        steps, _ = worker.tally()
        worker.resume()
        counts["stops"] += 1
        # What it held across the stop must be as it was.
        worker.wait_for_steps(steps + 2, give_up=is_ending)
    time.sleep(dice.uniform(0, 0.002))
