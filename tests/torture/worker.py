"""The Python worker. It plays one role on one table until it is killed or sees a violation.

After each step it overwrites its tally: the steps that it has made, and how often it was lapped.
A writer's step is an acknowledged commit, which also moves the position of its own `source`.
"""

import os
import random
from bisect import bisect_left
from collections import deque
from itertools import count

from rules import (
    ACCOUNTS,
    PERMANENT,
    Account,
    accounts_of,
    check_version,
    log_end,
    require,
    whole_version,
)

import ticktable as tt

SUBSCRIPTIONS = {
    "block": {"on_lag": "block"},
    "resync": {},
    "merge": {"min_interval": 0.002},
    "viewport": {"rows": slice(-60, -10)},
}


def work(role, name, seed, source, tally_path):
    table, dice = tt.open(name), random.Random(seed)
    if role in SUBSCRIPTIONS:
        steps = follow(table, role)
    else:
        steps = {"write": write, "snapshot": hold_snapshots, "get": get}[role](table, dice, source)
    tally, laps = os.open(tally_path, os.O_WRONLY), 0
    for done in count():
        os.pwrite(tally, f"{done:20}{laps:20}".encode(), 0)
        laps += bool(next(steps))


def write(table, dice, source):
    commit = publish if table.name == "log" else transfer
    for turn in count(table.positions().get(source, 0) + 1):
        while not commit(table, dice, source, turn):
            pass
        yield


def publish(log, dice, source, turn):
    seen = log.version
    packet = seen + 1 if seen == 0 or dice.randrange(8) else seen
    with log.transaction(source="feed", sequence=packet) as tx:
        ids = range(log_end(packet - 1), log_end(packet))
        tx.append([Account(id, id % 1000, 0).row() for id in ids])
        tx.set_position(source, turn)
    require(tx.version in (None, packet), f"packet {packet} became version {tx.version}")
    return tx.version is not None


def transfer(bank, dice, source, turn):
    version = bank.version
    ids = dice.sample(range(ACCOUNTS), dice.randint(1, 4) if dice.randrange(32) else 200)
    payer = look_up(bank, dice.randrange(PERMANENT))
    balance, tx = payer.balance, bank.transaction(if_version=version)
    for id in ids:
        if id == payer.id:
            continue
        account, amount = look_up(bank, id), dice.randint(-100, 100)
        if account is None:
            tx.append(Account(id, amount, 0).row())
        elif id >= PERMANENT:
            tx.delete(id)
            amount = -account.balance
        else:
            if amount % 4 == 0:
                tx.delete(id)
            tx.upsert(account._replace(balance=account.balance + amount).row())
        balance -= amount
    tx.upsert(Account(payer.id, balance, payer.commits + 1).row())
    tx.set_position(source, turn)
    try:
        require(tx.commit() == version + 1, f"a commit on version {version} skipped a number")
    except tt.Conflict:
        return False
    return True


def look_up(bank, id):
    row = bank.get(id)
    require(row["id"] == id if row else id >= PERMANENT, f"get({id}) gave {row}")
    return row and Account.of(row)


def get(bank, dice, _source):
    while True:
        for _ in range(100):
            look_up(bank, dice.randrange(ACCOUNTS))
        yield


def hold_snapshots(table, dice, _source):
    held = deque()
    while True:
        least = table.version
        held.append(table.snapshot())
        require(held[-1].version >= least, f"version {least} went back to {held[-1].version}")
        snapshot = dice.choice(held)
        whole_version(table.name, snapshot.version, snapshot)
        if len(held) > 3:
            held.popleft().close()
        yield


def follow(table, role):
    options, version = SUBSCRIPTIONS[role], None
    for update in table.subscribe(**options):
        was_lapped = update.is_snapshot and version is not None
        require(not (was_lapped and role == "block"), "a blocking subscriber was lapped")
        if version is not None:
            may_skip = update.is_snapshot or role in ("merge", "viewport")
            follows = update.version > version if may_skip else update.version == version + 1
            require(follows, f"version {update.version} came after {version}")
        if update.is_snapshot:
            replica = []
        apply(update, replica)
        version = update.version
        if role == "viewport":
            with table.snapshot(**options) as truth:
                is_right = truth.version != version or accounts_of(truth) == replica
            require(is_right, f"the viewport differs from version {version}")
        else:
            require(len(replica) == update.table_rows, f"version {version} has other rows")
            check_version(table.name, version, replica)
        yield was_lapped


def apply(update, replica):
    """Where an update has no positions, the replica is kept in the order of ids."""
    leaving = accounts_of(update.removed) + accounts_of(update.previous)
    coming = accounts_of(update.added) + accounts_of(update.modified)
    has_positions = update.added_at is not None
    if has_positions:
        places = [*update.removed_at, *update.previous_at]
    else:
        places = [bisect_left(replica, account) for account in leaving]
    for at, account in sorted(zip(places, leaving, strict=True), reverse=True):
        require(replica.pop(at) == account, f"version {update.version} takes an unknown row")
    if has_positions:
        places = [*update.added_at, *update.modified_at]
        for at, account in sorted(zip(places, coming, strict=True)):
            replica.insert(at, account)
    else:
        for account in sorted(coming):
            replica.insert(bisect_left(replica, account), account)
