import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ticktable as tt

# A subscriber that asks for back-pressure and reads nothing keeps every writer waiting.
SETUP = """
table = tt.create("t", {"n": "int64"}, ring_bytes=64 << 10, write_timeout=0)
stalled = table.subscribe(on_lag="block")
stalled.poll()
try:
    while True:
        table.append({"n": 0})
except tt.Timeout:
    table = tt.open("t")
idle = table.subscribe(since=table.version)
"""

SLOW_EXIT = """
class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.3)  # Each thread wakes up to an interpreter that is shutting down.

sys.slow_exit = SlowExit()
time.sleep(0.2)
"""

WAITS = {
    "poll": "idle.poll()",
    "next": "next(idle)",
    "spin": "table.subscribe(since=table.version, spin=True).poll()",
    "wait": "table.wait(table.version)",
    "wait_any": "tt.wait_any([idle])",
    "open": "tt.open('later', timeout=None)",
    "write": "table.append({'n': 1})",
    "asyncio": "asyncio.run(anext(idle))",
}


@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_a_wait_releases_the_gil_and_answers_ctrl_c(start, wait):
    waiter = start(f"""
import asyncio, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
{SETUP}
version = table.version
threading.Timer(0.2, print, ["another thread ran"]).start()
try:
    {wait}
except KeyboardInterrupt:
    print("interrupted", table.version - version)
""")
    assert waiter.stdout.readline() == "another thread ran\n"
    waiter.send_signal(signal.SIGINT)
    assert waiter.communicate(timeout=30) == ("interrupted 0\n", "")


def test_the_interpreter_exits_cleanly_with_every_wait_in_progress(run):
    run(f"""
import asyncio, threading, time
{SETUP}
for wait in {list(WAITS.values())}:
    threading.Thread(target=eval, args=[wait, globals()], daemon=True).start()
{SLOW_EXIT}
""")


# Python code that a call runs beneath itself, and that is still running when the interpreter exits.
LINGERING = """
import threading, time
from datetime import datetime, tzinfo

inside = threading.Event()

def linger(*_):
    inside.set()
    while True:
        time.sleep(0.01)

def slow(method, base=object):
    return type("Slow", (base,), {method: linger})()

def stream():
    import pyarrow as pa
    return pa.RecordBatchReader.from_batches(pa.schema({"n": "int64"}), map(linger, [0]))

def dying_rows():
    yield {"n": type("Dying", (float,), {"__del__": linger})(1)}

table = tt.create("t", {"n": "int64", "at": "timestamp[us, tz=UTC]"})
transaction, subscription = table.transaction(), table.subscribe()
"""

CALLS = {
    "generator": "table.append(map(linger, [0]))",
    "stream": "table.append(stream())",
    "stream in create": "tt.create('u', stream())",
    "stream in a transaction": "transaction.append(stream())",
    "tzinfo": "table.append({'at': datetime(2024, 1, 1, tzinfo=slow('utcoffset', tzinfo))})",
    "finalizer": "table.append(dying_rows())",
    "number": "table.append({'n': slow('__index__')})",
    "path": "tt.tables(store=slow('__fspath__'))",
    "timeout": "subscription.poll(slow('__float__'))",
    "columns": "table.snapshot(columns=slow('__iter__'))",
    "type": "table.add_column('m', slow('__arrow_c_schema__'))",
    "message": "table.wait(slow('__repr__'))",
    "subscriptions": "tt.wait_any(slow('__iter__'))",
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_interpreter_exits_cleanly_while_a_thread_is_inside_a_call(run, call):
    run(f"""
{LINGERING}
threading.Thread(target=lambda: {call}, daemon=True).start()
assert inside.wait(60)
{SLOW_EXIT}
""")


def test_a_thread_that_used_a_table_can_still_end_through_pthread_exit(run):
    run("""
        import ctypes, os, threading, time

        def work():
            tt.tables()
            ctypes.CDLL(None).pthread_exit(None)

        thread = threading.Thread(target=work, daemon=True)
        thread.start()
        while os.path.exists(f"/proc/self/task/{thread.native_id}"):
            time.sleep(0.01)
    """)


def test_a_write_gives_up_after_its_timeout_and_can_be_retried():
    names = {"tt": tt}
    exec(SETUP, names)
    transaction = tt.open("t", write_timeout=0.15).transaction()
    transaction.append({"n": 1})
    began = time.monotonic()
    with pytest.raises(tt.Timeout):
        transaction.commit()
    assert time.monotonic() - began >= 0.15
    names["stalled"].close()
    assert transaction.commit() == names["table"].version
    assert names["table"].snapshot()[-1] == {"n": 1}


def test_open_and_wait_see_what_another_process_does(start):
    writer = start("table = tt.create('t', {'n': 'int64'}); input(); table.append({'n': 1})")
    table = tt.open("t", timeout=60)
    assert table.wait(0, timeout=0.01) is None
    print(file=writer.stdin, flush=True)
    assert table.wait(0, timeout=60) == 1


def test_closing_from_another_thread_ends_a_loop(quotes):
    subscription = quotes.subscribe()
    threading.Timer(0.1, subscription.close).start()
    assert [update.version for update in subscription] == [1]


def test_dropping_the_table_ends_a_wait(quotes):
    subscription = quotes.subscribe(since=1)
    threading.Timer(0.05, tt.drop, ["quotes"]).start()
    with pytest.raises(tt.Dropped):
        subscription.poll(60)


def test_threads_share_a_table_and_lose_no_commit():
    table = tt.create("t", {"id": "int64"}, key="id")
    subscription = table.subscribe(on_lag="block")

    def write(first):
        versions = [table.append({"id": n}) for n in range(first, first + 200)]
        return [*versions, table.append({"id": range(first + 200, first + 1000)})]

    with ThreadPoolExecutor(4) as pool:
        writes = pool.map(write, range(0, 4000, 1000))
        seen = [row["id"] for _ in range(805) for row in subscription.poll(60).added]
        assert sorted(version for versions in writes for version in versions) == [*range(1, 805)]
    assert sorted(seen) == list(range(4000))
