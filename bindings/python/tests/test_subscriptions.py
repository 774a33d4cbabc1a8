import asyncio
import os
import threading

import pytest

import ticktable as tt


def following(table, **options):
    """A subscription whose snapshot has been read."""
    subscription = table.subscribe(**options)
    assert subscription.poll(0).is_snapshot
    return subscription


def test_an_empty_table_gives_its_first_update_at_once():
    update = tt.create("t", {"n": "int64"}).subscribe().poll(0)
    assert (update.is_snapshot, update.version, len(update.added)) == (True, 0, 0)


def test_an_update_holds_the_net_change_and_outlives_later_ones(quotes):
    with following(quotes) as subscription:
        with quotes.transaction() as tx:
            tx.upsert([{"symbol": "A", "size": 11}, {"symbol": "C"}, {"symbol": "D"}])
            tx.delete(["B", "D"])
        quotes.delete("A")
        update, later = next(subscription), next(subscription)
        assert subscription.poll(0.01) is None
    assert (update.version, later.version, update.table_rows) == (2, 3, 2)
    assert update.removed.to_pylist() == [{"symbol": "B", "bid": 2.5, "size": 20}]
    assert update.added.to_arrow().to_pylist() == [{"symbol": "C", "bid": None, "size": None}]
    assert (update.previous.value(0, "size"), update.modified.value(0, "size")) == (10, 11)
    assert (update.modified_columns, update.expired, update.shifts) == (["size"], [False], [])
    assert (update.is_snapshot, update.added_at, update.schema) == (False, None, quotes.schema)
    assert update.committed_at.timestamp() == pytest.approx(update.committed_at_ns / 1e9, abs=1e-3)


def test_a_sorted_table_gives_positions_and_shifts():
    table = tt.create("t", {"id": [10, 20, 30], "n": [0, 0, 0]}, key="id", order_by=["id"])
    subscription = following(table)
    with table.transaction() as tx:
        tx.delete(10)
        tx.upsert([{"id": 30, "n": 1}, {"id": 40}])
    update = subscription.poll(0)
    positions = (update.removed_at, update.previous_at, update.modified_at, update.added_at)
    assert positions == ([0], [2], [1], [2])
    table.shift(30, 40, 5)
    assert subscription.poll(0).shifts == [(30, 40, 5)]
    assert table.snapshot().to_pydict()["id"] == [20, 35, 45]


def test_a_viewport_moves():
    table = tt.create("t", {"id": range(100)}, key="id", order_by=["id"])
    subscription = following(table, rows=slice(0, 3))
    subscription.set_rows(slice(1, 4))
    update = subscription.poll(5)
    assert (list(update.removed), list(update.added)) == ([{"id": 0}], [{"id": 3}])


def test_a_change_to_other_columns_gives_no_update(quotes):
    subscription = following(quotes, columns=["symbol", "bid"])
    quotes.upsert({"symbol": "A", "size": 11})
    quotes.upsert({"symbol": "A", "bid": 9.0})
    update = subscription.poll(0)
    assert (update.version, list(update.modified)) == (3, [{"symbol": "A", "bid": 9.0}])


def test_min_interval_merges_commits(quotes):
    subscription = following(quotes, min_interval=0.3)
    for size in (11, 12, 13):
        quotes.upsert({"symbol": "A", "size": size})
    update = subscription.poll(10)
    assert (update.version, update.previous[0]["size"], update.modified[0]["size"]) == (4, 10, 13)


def test_since_resumes_without_a_snapshot(quotes):
    quotes.delete("A")
    for since in (1, (quotes.id, 1)):
        update = quotes.subscribe(since=since).poll(0)
        assert (update.is_snapshot, update.version, len(update.removed)) == (False, 2, 1)
    other = tt.create("other", {"n": "int64"})
    assert quotes.subscribe(since=(other.id, 1)).poll(0).is_snapshot


def test_expired_rows_are_marked():
    table = tt.create("t", {"n": [1, 2]}, keep_rows=2)
    subscription = following(table)
    table.append({"n": 3})
    update = subscription.poll(0)
    assert (list(update.removed), update.expired) == ([{"n": 1}], [True])


def test_a_lapped_subscriber_is_told():
    table = tt.create("t", {"n": "int64"}, ring_bytes=64 << 10)
    resyncing, strict = following(table), following(table, on_lag="error")
    for n in range(10_000):
        table.append({"n": n})
    update = resyncing.poll(0)
    assert (update.is_snapshot, len(update.added)) == (True, 10_000)
    with pytest.raises(tt.Lagged):
        strict.poll(0)


def test_a_subscriber_lives_through_a_schema_change_made_elsewhere(quotes, run):
    subscription = following(quotes)
    run("tt.open('quotes').rename_column('bid', 'price')")
    update = subscription.poll(0)
    assert update.is_snapshot
    assert sorted(row["price"] for row in update.added) == [1.5, 2.5]


def test_wait_any_serves_each_ready_subscription_in_turn():
    tables = [tt.create(name, {"n": "int64"}) for name in "abc"]
    subscriptions = [following(table) for table in tables]
    assert tt.wait_any(subscriptions, 0.01) is None
    threading.Timer(0.05, tables[2].append, [{"n": 1}]).start()
    assert tt.wait_any(subscriptions, 30)[0] is subscriptions[2]
    for table in tables[:2] * 3:
        table.append({"n": 1})
    served = [tt.wait_any(subscriptions, 0) for _ in range(6)]
    assert [subscriptions.index(subscription) for subscription, _ in served] == [0, 1] * 3
    assert [update.version for _, update in served] == [1, 1, 2, 2, 3, 3]


def run_async(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 60))


def test_async_iteration_starts_one_thread_however_often_it_waits(quotes):
    def threads():
        return set(os.listdir("/proc/self/task"))

    async def main():
        before, started, sizes = threads(), set(), []
        loop = asyncio.get_running_loop()
        async for update in quotes.subscribe():
            sizes += [row["size"] for row in update.modified]
            started |= threads() - before
            if len(sizes) == 20:
                return sizes, len(started)
            loop.call_later(0.002, quotes.upsert, {"symbol": "A", "size": len(sizes)})

    assert run_async(main()) == (list(range(20)), 1)


def test_a_cancelled_wait_loses_no_update(quotes):
    async def main():
        subscription = following(quotes)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(anext(subscription), 0.02)
        quotes.delete("A")
        return (await anext(subscription)).version

    assert run_async(main()) == 2


def test_tasks_share_a_subscription_and_closing_ends_them(quotes):
    async def main():
        subscription, versions = following(quotes), []

        async def collect():
            async for update in subscription:
                versions.append(update.version)

        tasks = asyncio.gather(collect(), collect())
        for size in range(4):
            await asyncio.sleep(0.01)
            quotes.upsert({"symbol": "A", "size": size})
        while len(versions) < 4:
            await asyncio.sleep(0.01)
        subscription.close()
        await tasks
        return versions

    assert run_async(main()) == [2, 3, 4, 5]


def test_a_busy_table_does_not_starve_other_tasks(quotes):
    async def main():
        subscription = quotes.subscribe()
        asyncio.get_running_loop().call_soon(subscription.close)
        async for update in subscription:
            assert update.version < 100
            quotes.upsert({"symbol": "A", "size": -update.version})

    run_async(main())
