"""Statements beside a writer that never pauses."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from asking import rows, scans, written

import ticktable as tt

ACCOUNTS = 2000

# Each commit moves money within a pair of accounts, and takes both to the same new desk.
TRANSFERS = """
import itertools, random, time
import ticktable as tt

accounts = tt.open("accounts")
for n in itertools.count(1):
    pair, desk = random.randrange(3), n % 2
    accounts.upsert({"id": [2 * pair, 2 * pair + 1], "balance": [n, -n], "desk": [desk, desk]})
    time.sleep(0.0002)
"""


@pytest.fixture
def accounts(start):
    data = {"id": range(ACCOUNTS), "balance": [0] * ACCOUNTS, "visits": [0] * ACCOUNTS}
    table = tt.create("accounts", data | {"desk": [0] * 6 + [9] * (ACCOUNTS - 6)}, key="id")
    tt.sql("CREATE INDEX by_desk ON accounts (desk)")
    start([sys.executable, "-c", TRANSFERS])
    assert table.wait(10, timeout=120)
    return table


def test_a_query_sees_one_version_by_scan_and_by_key(accounts):
    query = """SELECT (SELECT sum(abs(balance)) FROM accounts),
                      (SELECT sum(abs(balance)) FROM accounts WHERE id IN (0, 1, 2, 3, 4, 5)),
                      (SELECT 2 * sum(abs(b.balance)) FROM accounts a JOIN accounts b
                       ON a.id = b.id + 1 AND a.balance = -b.balance AND b.id % 2 = 0)"""
    assert any("keys=6" in scan for scan in scans(query))
    answers = [rows(query)[0] for _ in range(8)]
    assert all(len(set(answer)) == 1 for answer in answers), answers
    assert len(set(answers)) > 1


def test_an_index_finds_the_rows_of_the_version_that_is_read(accounts):
    others = ", ".join(f"({n}, 0, 0, {n + 10})" for n in range(ACCOUNTS, ACCOUNTS + 3))
    tt.sql(f"INSERT INTO accounts VALUES {others}")
    query = f"""SELECT (SELECT sum(balance) FROM accounts WHERE desk = {ACCOUNTS + 10}),
                       (SELECT count(*) FROM accounts WHERE desk + 0 = 9),
                       (SELECT count(*) FROM accounts WHERE desk IN (0, 1))"""
    assert any("index=by_desk" in scan for scan in scans(query))
    for _ in range(5):
        assert rows(query) == [(0, ACCOUNTS - 6, 6)]


def test_no_update_is_lost_and_none_starves(accounts):
    statements = [
        "UPDATE accounts SET visits = visits + 1 WHERE id < 2",
        "INSERT INTO accounts (id) VALUES (0), (1)"
        " ON CONFLICT (id) DO UPDATE SET visits = accounts.visits + 1",
    ]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(written, statements * 6)) == [2] * 12
    assert [accounts.get(id)["visits"] for id in (0, 1, 2)] == [12, 12, 0]
    assert rows("SELECT sum(balance) FROM accounts") == [(0,)]


def test_a_transaction_conflicts_only_with_writes_to_its_own_rows(accounts):
    script = "BEGIN; UPDATE accounts SET visits = 1 WHERE id {}; {}; COMMIT"
    pause = "SELECT count(*) FROM generate_series(1, 300000) WHERE value % 7 = 0"
    tt.sql(script.format("= 100", pause))
    assert accounts.get(100)["visits"] == 1
    with pytest.raises(tt.Conflict, match="same rows"):
        for _ in range(100):
            tt.sql(script.format("< 6", pause))
