"""`dump`, as another client reads it."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from programs import LONG, eventually, settles
from transfers import arrow, header, parsed, rows, run

import ticktable as tt


def changes(broker):
    return [
        (int(header(it, "version")), header(it, "change"), parsed(it.key()), parsed(it.value()))
        for it in broker.messages("t")
    ]


def numbers(broker):
    return [parsed(message.value())["n"] for message in broker.messages("t")]


def overrun_the_ring(table, row):
    for _ in range(300):
        table.upsert(row | {"s": "a" * 1000})
        table.upsert(row | {"s": "b" * 1000})


def test_each_change_is_one_message_with_its_key_and_version(broker):
    url, table = broker.create("t"), tt.create("t", {"id": [1], "n": [0]}, key="id")
    run("dump", "t", url)
    table.upsert({"id": 2, "n": 0})
    table.upsert({"id": 1, "n": 1})
    table.delete([2])
    for _ in range(2):
        run("dump", "t", url)
    assert changes(broker) == [
        (0, "snapshot", {"id": 1}, {"id": 1, "n": 0}),
        (1, "add", {"id": 2}, {"id": 2, "n": 0}),
        (2, "modify", {"id": 1}, {"id": 1, "n": 1}),
        (3, "remove", {"id": 2}, None),
    ]


@pytest.mark.parametrize("key", ["n", None])
def test_a_topic_that_is_cut_short_anywhere_is_completed(broker, key):
    url, table = broker.create("t"), tt.create("t", {"n": [0, 1]}, key=key)
    run("dump", "t", url)
    table.append({"n": [2, 3]})
    table.append({"n": [4]})
    run("dump", "t", url)
    whole = broker.messages("t")
    for length in range(1, len(whole)):
        topic = f"cut-{length}"
        url = broker.create(topic)
        for it in whole[:length]:
            broker.produce(topic, [it.value()], key=it.key(), headers=it.headers())
        run("dump", "t", url)
        assert sorted(parsed(it.value())["n"] for it in broker.messages(topic)) == [0, 1, 2, 3, 4]


@pytest.mark.skipif(not LONG, reason="it runs with TICKTABLE_LONG=1")
def test_a_version_may_take_several_transactions(broker):
    url, table = broker.create("t", 8), tt.create("t", {"n": [-1]}, key="n")
    run("dump", "t", url)
    table.append({"n": list(range(250_000))})
    run("dump", "t", url)
    assert sorted(numbers(broker)) == list(range(-1, 250_000))


def test_a_load_brings_back_the_rows_types_key_and_order(broker):
    columns = {
        "id": pa.array([1, 2], pa.int16()),
        "day": [date(2026, 5, 2), date(1, 1, 1)],
        "big": pa.array([2**64 - 1, None], pa.uint64()),
        "ratio": [float("inf"), 0.1],
        "text": ['"\n\u2028é', ""],
        "raw": [b"\0\xff", b""],
        "money": [Decimal("-1.25"), None],
        "at": [datetime(2026, 5, 2, 1, 2, 3, 4, UTC), None],
        "nested": [[{"x": 1}], []],
        "op": ["d", "c"],
        "before": [1, 2],
        "after": [1, 2],
    }
    table = tt.create("t", pa.table(columns), key=["id", "day"], order_by=[("ratio", "descending")])
    url = broker.create("t", 3)
    for _ in range(2):
        run("dump", "t", url)
        run("load", "copy", url)
        assert arrow("copy") == arrow("t")
        table.delete([(1, date(2026, 5, 2))])
    assert tt.open("copy").key == ["id", "day"]


def test_out_of_reach_of_the_ring_only_the_difference_is_sent(broker):
    url, data = broker.create("t"), {"id": [1, 2, 3], "s": ["same", "old", "gone"]}
    table = tt.create("t", data, key="id", ring_bytes=1 << 16)
    run("dump", "t", url)
    overrun_the_ring(table, {"id": 2})
    version = table.delete([3])
    run("dump", "t", url)
    assert changes(broker)[3:] == [
        (version, "snapshot", {"id": 3}, None),
        (version, "snapshot", {"id": 2}, {"id": 2, "s": "b" * 1000}),
    ]


def test_a_new_table_of_the_name_takes_over_and_other_messages_stay(broker):
    url = broker.create("t")
    tt.create("t", {"id": [1, 2]}, key="id").upsert({"id": 3})
    run("dump", "t", url)
    broker.produce("t", ["foreign"] * 40, key="theirs")
    tt.drop("t")
    tt.create("t", {"id": [1, 2]}, key="id")
    run("dump", "t", url)
    assert [(it.key(), it.value()) for it in broker.messages("t")[43:]] == [(b'{"id":3}', None)]


def test_a_copy_follows_through_new_columns_and_shifts(broker, follow):
    url = broker.create("t", 2)
    table = tt.create("t", {"id": [1, 2], "n": [1, 2]}, key="id", order_by=["id"])
    dump = follow("dump", "t", url)
    follow("load", "copy", url)
    settles(lambda: rows("copy"), rows("t"))
    table.add_column("s", "string")
    table.upsert({"id": 3, "s": "new"})
    settles(lambda: rows("copy"), rows("t"))
    table.shift(2, 3, 10)
    settles(lambda: rows("copy"), rows("t"))
    table.delete([1])
    dump.terminate()
    assert dump.wait() == 0
    settles(lambda: rows("copy"), rows("t"))


def test_an_append_table_sends_each_row_once_and_in_order(broker):
    url, table = broker.create("t", 3), tt.create("t", {"n": [0, 1]}, keep_rows=4)
    run("dump", "t", url)
    table.append({"n": [2, 3, 4]})
    table.append({"n": [5, 6, 7, 8]})
    run("dump", "t", url)
    table.add_column("s", "string")
    table.append({"n": [9, 10]})
    run("dump", "t", url)
    assert numbers(broker) == list(range(11))
    positions = [int(header(it, "position")) for it in broker.messages("t")]
    assert positions == list(range(11))


def test_a_commit_of_more_rows_than_the_table_keeps_is_sent_whole(broker):
    url, table = broker.create("t"), tt.create("t", {"n": [0]}, keep_rows=2)
    run("dump", "t", url)
    for first in 1, 11:
        table.append({"n": list(range(first, first + 10))})
        run("dump", "t", url)
    assert numbers(broker) == list(range(21))


def test_rows_that_expired_unsent_are_not_passed_over_unasked(broker):
    url, table = broker.create("t"), tt.create("t", {"n": [0]}, keep_rows=2)
    run("dump", "t", url)
    table.add_column("s", "string")
    table.append({"n": [1, 2, 3, 4, 5]})
    assert "others may be gone unsent" in run("dump", "t", url, status=1)
    run("dump", "t", url, "--on-lag", "resync")
    assert numbers(broker) == [0, 4, 5]


def test_a_row_that_repeats_is_not_taken_for_the_last_one_sent(broker):
    url, table = broker.create("t"), tt.create("t", {"n": [7, 7]}, keep_rows=3)
    run("dump", "t", url)
    table.add_column("s", "string")
    table.append({"n": 7})
    run("dump", "t", url)
    assert numbers(broker) == [7, 7, 7]
    table.drop_column("s")
    table.append({"n": [1, 2, 7, 3, 4]})
    assert "others may be gone unsent" in run("dump", "t", url, status=1)


def test_rows_that_replace_others_take_their_positions(broker):
    url, table = broker.create("t"), tt.create("t", {"n": [0, 1]}, keep_rows=2)
    run("dump", "t", url)
    table.append({"n": 2})
    table.replace({"n": [3]})
    run("dump", "t", url)
    table.add_column("s", "string")
    table.append({"n": 4})
    run("dump", "t", url)
    assert numbers(broker) == [0, 1, 2, 3, 4]
    assert [int(header(it, "position")) for it in broker.messages("t")] == [0, 1, 2, 1, 2]


def test_a_new_append_table_must_continue_the_topic(broker):
    url = broker.create("t")
    for values, status in ([0, 1], 0), ([0, 1, 2], 0), ([7, 8, 9, 10], 1):
        tt.drop("t", missing_ok=True)
        tt.create("t", {"n": values})
        run("dump", "t", url, status=status)
    assert numbers(broker) == [0, 1, 2]


def test_a_topic_whose_messages_have_expired_does_not_get_them_again(broker):
    url = broker.create("t")
    tt.create("t", {"n": [0, 1]})
    run("dump", "t", url)
    broker.delete_before("t", broker.end("t"))
    assert "nothing tells what was sent" in run("dump", "t", url, status=1)


def test_a_key_that_is_spelled_anew_takes_no_row_from_a_copy(broker):
    one, several = broker.create("one"), broker.create("several", 2)
    for key, status in (["a", "b"], 0), (["b", "a"], 1):
        tt.drop("t", missing_ok=True)
        tt.create("t", {"a": [1], "b": [2]}, key=key)
        run("dump", "t", several, status=status)
        run("dump", "t", one)
        run("load", "copy", one)
        assert rows("copy") == [{"a": 1, "b": 2}]


def test_with_block_no_change_is_merged_away(broker, follow):
    url = broker.create("t")
    table = tt.create("t", {"id": [1], "s": [""]}, key="id", ring_bytes=1 << 16)
    dump = follow("dump", "t", url, "--on-lag", "block")
    eventually(lambda: changes(broker))
    overrun_the_ring(table, {"id": 1})
    dump.terminate()
    assert dump.wait() == 0
    assert [version for version, *_ in changes(broker)] == list(range(601))


def test_what_cannot_be_sent_is_refused(broker):
    url = broker.create("t")
    tt.create("sorted", {"n": [1]}, order_by=["n"])
    assert "sorted and has no key" in run("dump", "sorted", url, status=1)
    tt.create("large", {"s": ["x" * 2_000_000]})
    assert "too large" in run("dump", "large", url, status=1)
    assert broker.messages("t") == []
    for name in "first", "second":
        tt.create(name, {"n": [1]})
    run("dump", "first", url)
    assert "a topic of its own" in run("dump", "second", url, status=1)
