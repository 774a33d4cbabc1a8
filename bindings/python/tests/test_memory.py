import gc
import multiprocessing
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import ticktable as tt


def mappings_of(path):
    file = path.stat()
    identity = [f"{os.major(file.st_dev):02x}:{os.minor(file.st_dev):02x}", str(file.st_ino)]
    lines = map(str.split, Path("/proc/self/maps").read_text().splitlines())
    spans = (line[0].split("-") for line in lines if line[3:5] == identity)
    return [(int(start, 16), int(end, 16)) for start, end in spans]


def churn(table, rounds=20):
    for n in range(1, rounds):
        table.upsert({"id": np.arange(1000), "n": np.full(1000, -n)})


@pytest.fixture
def numbers():
    return tt.create("numbers", {"id": np.arange(1000), "n": np.arange(1000)}, key="id")


@pytest.mark.parametrize("kind", [{}, {"key": "id"}, {"order_by": ["text"]}], ids=str)
def test_a_snapshot_points_into_the_mapping_of_its_table(kind):
    ids = np.arange(150_000)
    text = pa.array(ids).cast(pa.string())
    data = {"id": ids, "x": pa.array(ids / 2, mask=ids % 7 == 0), "text": text}
    table = tt.create("t", data, **kind)
    snapshot = table.snapshot()
    columns = [
        *snapshot.to_arrow().columns,
        *table.subscribe().poll().added.to_arrow().columns,
        *pa.table(snapshot.to_pandas(zero_copy=True)).columns,
        pa.chunked_array(snapshot.to_polars()["id"]),
    ]
    spans = mappings_of(table.path)
    for column in columns:
        assert len(column) == len(ids)
        for buffer in filter(None, (each for chunk in column.chunks for each in chunk.buffers())):
            first, last = buffer.address, buffer.address + buffer.size - 1
            assert all(any(low <= at < high for low, high in spans) for at in (first, last))


def test_summing_ten_million_rows_adds_under_one_percent_to_private_memory(run):
    rows, names = 10_000_000, ("id", "ts", "price", "size")
    table = tt.create("big", dict.fromkeys(names, "int64"))
    for first in range(0, rows, 1_000_000):
        table.append(dict.fromkeys(names, pa.array(np.arange(first, first + 1_000_000))))
    output = run("""
        import pyarrow.compute as pc

        def private_bytes():
            [line] = (line for line in open("/proc/self/status") if line.startswith("RssAnon"))
            return int(line.split()[1]) * 1024

        def total(snapshot):
            arrow = snapshot.to_arrow()
            return arrow, sum(pc.sum(column).as_py() for column in arrow.columns)

        total(tt.create("warm-up", {"n": [1]}).snapshot())
        before = private_bytes()
        held, result = total(tt.open("big").snapshot())
        print(result, private_bytes() - before)
    """)
    tt.drop("big")
    total, added_bytes = map(int, output.split())
    assert total == len(names) * rows * (rows - 1) // 2
    assert added_bytes < rows * len(names) * 8 / 100


def test_a_column_outlives_its_snapshot_its_handle_and_its_table(numbers):
    with tt.open("numbers") as handle, handle.snapshot() as snapshot:
        column = snapshot.to_arrow()["n"]
    churn(numbers)
    tt.drop("numbers")
    numbers.close()
    gc.collect()
    assert sorted(column.to_pylist()) == list(range(1000))


def test_closing_one_of_two_handles_leaves_the_other_whole(numbers):
    other = tt.open("numbers")
    held, subscription = other.snapshot(), other.subscribe(since=0)
    numbers.close()
    churn(other)
    assert sorted(held.to_pydict()["n"]) == list(range(1000))
    assert subscription.poll(0).version == 1


def test_closing_and_collecting_give_pins_back(numbers):
    def pins():
        return [pin for reader in numbers.stats()["readers"] for pin in reader["pins"]]

    snapshot = numbers.snapshot()
    unread, arrow = snapshot.__arrow_c_stream__(), snapshot.to_arrow()
    snapshot.close()
    churn(numbers, 3)
    assert pins() == [0]
    del unread, arrow
    assert pins() == []


def test_opening_and_closing_leaks_no_descriptor_or_mapping(run):
    run("tt.create('t', {'n': [1]})")

    def usage(rounds):
        for _ in range(rounds):
            with tt.open("t") as table, table.snapshot(), table.subscribe():
                pass
        return len(os.listdir("/proc/self/fd")), len(mappings_of(table.path))

    gc.collect()
    assert usage(1) == usage(10_000)


@pytest.mark.parametrize("survivor", ["parent", "child"])
def test_either_side_of_a_fork_keeps_a_held_snapshot(numbers, start, survivor):
    forker = start(
        """
        import os
        held = tt.open("numbers").snapshot()
        child = os.fork()
        if bool(child) != (sys.argv[1] == "parent"):
            held.close()
            sys.exit()
        if child:
            os.waitpid(child, 0)
        print("alone")
        input()
        print(sorted(held.to_pydict()["n"]) == list(range(1000)))
        """,
        survivor,
    )
    assert forker.stdout.readline() == "alone\n"
    if survivor == "child":
        assert forker.wait(60) == 0
    churn(numbers)
    assert forker.communicate("\n", timeout=60) == ("True\n", "")
    # A process closes its pipes a moment before the kernel frees its other locks.
    for _ in range(500):
        if not any(reader["pins"] for reader in numbers.stats()["readers"]):
            break
        numbers.wait(numbers.version, 0.01)
    else:
        pytest.fail("the snapshot is still pinned")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["spawn", "fork"])
def test_a_pool_of_processes_writes_to_a_table_passed_to_it(numbers, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        versions = pool.map(numbers.delete, range(100))
    assert (sorted(versions), len(numbers)) == (list(range(1, 101)), 900)
