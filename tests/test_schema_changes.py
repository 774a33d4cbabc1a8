import json
import select
import subprocess

import pyarrow as pa
from programs import PATIENCE_SECONDS, peer

import ticktable as tt

# Each commit from Rust, whether it changes the schema, and the table afterwards.
STORY = [
    ("add ask double", True, {"bid": [10, 20], "ask": [None, None]}),
    ("set A ask 10.5", False, {"bid": [10, 20], "ask": [10.5, None]}),
    ("rename bid last", True, {"last": [10, 20], "ask": [10.5, None]}),
    ("set B last 21", False, {"last": [10, 21], "ask": [10.5, None]}),
    ("cast ask string", True, {"last": [10, 21], "ask": ["10.5", None]}),
    ("set A last 11", False, {"last": [11, 21], "ask": ["10.5", None]}),
    ("drop ask", True, {"last": [11, 21]}),
    ("set B last 22", False, {"last": [11, 22]}),
]


def quotes(columns):
    return pa.table({"symbol": ["A", "B"], **columns})


def next_update(follower):
    assert select.select([follower.stdout], [], [], PATIENCE_SECONDS)[0], "no update came"
    return json.loads(follower.stdout.readline())


def test_python_and_node_subscribers_live_through_schema_changes_made_in_rust(start):
    first = quotes({"bid": pa.array([10, 20], pa.int32())})
    held = tt.create("quotes", first, key="symbol").snapshot()
    followers = [
        start(peer(language, "follow_quotes"), stdout=subprocess.PIPE)
        for language in ("python", "node")
    ]
    for follower in followers:
        assert next_update(follower) == [0, True, first.to_pylist()]

    for version, (change, is_snapshot, columns) in enumerate(STORY, start=1):
        subprocess.run([*peer("rust", "change_schema"), *change.split()], check=True)
        for follower in followers:
            assert next_update(follower) == [version, is_snapshot, quotes(columns).to_pylist()]
    assert held.to_arrow().sort_by("symbol").equals(first)
