"""Writers in Rust, Python and Node commit to one table at once.

In each of its turns a writer commits one transaction, with every row stamped with writer and turn.
It overwrites the "shared" rows, adds a "log" row, replaces its own "latest" row, and sets its
position. Then it prints the turn and the version. A restarted writer resumes from its position.
So each version has one right content, and any part of a commit that is lost or shows early is seen.
"""

import random
import time

import numpy as np
import pyarrow.compute as pc
import pytest
from programs import LONG, PATIENCE_SECONDS, peer

import ticktable as tt

LANGUAGES = ["rust", "python", "node"]
SCHEMA = {"kind": "string", "slot": "int64", "writer": "int64", "turn": "int64", "note": "string"}
SHARED_ROWS = 8


def stamped(kind, slot, writer, turn):
    return {"kind": kind, "slot": slot, "writer": writer, "turn": turn, "note": "x" * (turn % 20)}


def own_row(kind, writer, turn):
    return stamped(kind, turn * len(LANGUAGES) + writer, writer, turn)


def shared_rows(writer, turn):
    return [stamped("shared", slot, writer, turn) for slot in range(SHARED_ROWS)]


def in_order(rows):
    return sorted(rows, key=lambda row: (row["kind"], row["slot"]))


def check_snapshot(snapshot):
    """Checks that a snapshot is made of whole commits, and gives each writer's last turn."""
    table = snapshot.to_arrow()
    log = table.filter(pc.field("kind") == "log")
    slot, writer, turn = (log[name].to_numpy() for name in ("slot", "writer", "turn"))
    assert len(log) == snapshot.version
    assert np.array_equal(slot, turn * len(LANGUAGES) + writer)
    assert np.array_equal(pc.binary_length(log["note"]).to_numpy(), turn % 20)
    turns = np.bincount(writer, minlength=len(LANGUAGES)).tolist()
    for index, last in enumerate(turns):
        assert np.array_equal(np.sort(turn[writer == index]), np.arange(last) + 1)

    others = in_order(table.filter(pc.field("kind") != "log").to_pylist())
    begun = [(index, last) for index, last in enumerate(turns) if last]
    latest = in_order(own_row("latest", *stamp) for stamp in begun)
    assert others in ([latest + shared_rows(*stamp) for stamp in begun] or [[]])
    return turns


class Ledger:
    """The table, its writers, and optionally a subscriber that checks every single commit."""

    def __init__(self, start, directory, subscribed):
        self.start, self.directory = start, directory
        # The small ring wraps often, and soon makes the writers wait for the subscriber.
        self.table = tt.create("ledger", SCHEMA, key=["kind", "slot"], ring_bytes=256 << 10)
        self.updates = self.table.subscribe(on_lag="block") if subscribed else None
        self.writers = {}
        self.commits = []
        self.seen_turns = [0] * len(LANGUAGES)
        if self.updates:
            assert next(self.updates).is_snapshot

    def start_writer(self, language):
        with open(self.directory / language, "a") as receipts:
            self.writers[language] = self.start(peer(language, "ledger_writer"), stdout=receipts)

    def kill_writer(self, language):
        self.writers[language].kill()
        assert self.writers.pop(language).wait() == -9

    def watch_everyone_take(self, turns):
        goals = [done + turns for done in check_snapshot(self.table.snapshot())]
        deadline = time.monotonic() + PATIENCE_SECONDS
        while np.less(check_snapshot(self.table.snapshot()), goals).any():
            assert time.monotonic() < deadline, f"stuck at {self.table.positions()}"
            assert not any(writer.poll() for writer in self.writers.values()), "a writer failed"
            self.follow(self.table.version)

    def follow(self, version):
        while self.updates and len(self.commits) < version:
            self.check_update(self.updates.poll(PATIENCE_SECONDS))

    def check_update(self, update):
        added = in_order(update.added.to_pylist())
        writer = added[0]["writer"]
        self.seen_turns[writer] += 1
        turn = self.seen_turns[writer]
        assert update.version == len(self.commits) + 1
        own = [own_row("latest", writer, turn), own_row("log", writer, turn)]
        assert added + in_order(update.modified.to_pylist()) == own + shared_rows(writer, turn)
        assert update.removed.to_pylist() == [own_row("latest", writer, turn - 1)][: turn - 1]
        if self.commits:
            assert in_order(update.previous.to_pylist()) == shared_rows(*self.commits[-1])
        self.commits.append((writer, turn))

    def check_receipts(self, kills_each):
        """Checks that every commit that a writer saw succeed is in the table, once."""
        self.follow(self.table.version)
        turns = check_snapshot(self.table.snapshot())
        assert self.table.positions() == dict(zip(LANGUAGES, turns, strict=True))
        versions = []
        for writer, language in enumerate(LANGUAGES):
            receipts = np.loadtxt(self.directory / language, dtype=np.int64, ndmin=2)
            assert (np.diff(receipts, axis=0) > 0).all(), f"{language} had to repeat a turn"
            assert receipts[-1, 0] <= turns[writer]
            # Only a kill between a commit and its receipt leaves a turn without one.
            assert turns[writer] - len(receipts) <= kills_each
            if self.updates:
                assert all(self.commits[v - 1] == (writer, turn) for turn, v in receipts.tolist())
            versions += receipts[:, 1].tolist()
        assert len(set(versions)) == len(versions)


@pytest.mark.parametrize("subscribed", [False, True], ids=["snapshots", "subscribed"])
@pytest.mark.parametrize("kills_each", [0, 60 if LONG else 5], ids=["undisturbed", "killed"])
def test_no_commit_of_three_languages_is_lost_or_torn(start, tmp_path, kills_each, subscribed):
    ledger = Ledger(start, tmp_path, subscribed)
    for language in LANGUAGES:
        ledger.start_writer(language)
    victims = LANGUAGES * kills_each
    random.Random(0).shuffle(victims)
    for victim in victims:
        ledger.watch_everyone_take(turns=10)
        ledger.kill_writer(victim)
        ledger.start_writer(victim)
    for _ in range(500 if LONG else 10):
        ledger.watch_everyone_take(turns=20)

    for language in LANGUAGES:
        ledger.kill_writer(language)
    ledger.check_receipts(kills_each + 1)
