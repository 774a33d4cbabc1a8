"""What every version of the three tables must hold. `rust/` and `node/` state the same rules.

Each row has a checksum, and a note that follows from it: null, or text of changing length.

"keyed" and "sorted" are banks. A commit moves money among accounts under `if_version`, and adds
one to `commits` in one row. So balances add up to zero, and `commits` to the version. Accounts
below `PERMANENT` exist in every version, and the others come and go. "sorted" is ordered by
balance, so its rows move from chunk to chunk.

"log" is an append table that keeps its last `LOG_ROWS`. All of its writers race to publish the
same feed, whose packet n must become version n. So each version has one right content.
"""

from itertools import pairwise
from typing import NamedTuple

import ticktable as tt

TABLES = ["keyed", "sorted", "log"]
PERMANENT = 4500
ACCOUNTS = 6000
LOG_ROWS = 3000
SCHEMA = {
    "id": "int32",
    "balance": "int32",
    "commits": "int32",
    "checksum": "int64",
    "note": "string",
}


class Violation(Exception):
    pass


def require(condition, broken_promise):
    if not condition:
        raise Violation(broken_promise)


class Account(NamedTuple):
    id: int
    balance: int
    commits: int

    def row(self):
        checksum = self.id * 1_000_003 + self.balance * 8191 + self.commits * 131
        note = str(checksum) * (abs(checksum) % 4) or None
        return {**self._asdict(), "checksum": checksum, "note": note}

    @staticmethod
    def of(row):
        account = Account(row["id"], row["balance"], row["commits"])
        if account.row() != row:
            raise Violation(f"a row is torn: {row}")
        return account


def accounts_of(rows):
    return [Account.of(row) for row in rows.to_pylist()]


def log_end(version):
    """How many rows the feed has had. Now and then a packet is too large to lie in the ring."""
    return 3 * version + 2000 * (version // 256)


def check_version(name, version, accounts):
    """Checks all the rows of a version, given in the table's order, or by id in "keyed"."""
    ids = [account.id for account in accounts]
    at = f"version {version}"
    if name == "log":
        end = log_end(version)
        require(ids == list(range(max(0, end - LOG_ROWS), end)), f"{at} has the wrong rows")
        return
    order = ids if name == "keyed" else [(account.balance, account.id) for account in accounts]
    require(all(a < b for a, b in pairwise(order)), f"{at} is out of order or repeats a row")
    require(sum(id < PERMANENT for id in ids) == PERMANENT, f"{at} lacks a permanent key")
    require(sum(account.balance for account in accounts) == 0, f"{at} does not balance")
    require(sum(account.commits for account in accounts) == version, f"{at} has other commits")


def whole_version(name, version, rows):
    accounts = accounts_of(rows)
    if name == "keyed":
        accounts.sort()
    check_version(name, version, accounts)
    return accounts


def create_tables():
    # The least ring, so that it wraps all the time and a short stop gets a subscriber lapped.
    ring_bytes = 64 << 10
    opening = [Account(id, 0, commits=int(id == 0)).row() for id in range(PERMANENT)]
    for name, order_by in [("keyed", None), ("sorted", ["balance"])]:
        bank = tt.create(name, SCHEMA, key="id", order_by=order_by, ring_bytes=ring_bytes)
        bank.append(opening)
    tt.create("log", SCHEMA, keep_rows=LOG_ROWS, ring_bytes=ring_bytes)
