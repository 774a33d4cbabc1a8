"""What readers and operators of a cluster see, when all is well and when it is not."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest
from hosts import caught_up, is_stale, serve
from programs import PATIENCE_SECONDS, ROOT, completed, eventually, rust
from viewing import Refused, tuples

import ticktable as tt

TOTAL = {"total": "SELECT sum(size) AS size FROM trades"}


@pytest.fixture
def trades(hosts):
    """Each host has a row with the id 1. Their sizes are 1, 2 and 4."""
    rows = ({"id": [1], "size": [size]} for size in (1, 2, 4))
    return [host.create_table("trades", next(rows), key="id") for host in hosts]


def shows(hosts, name, tables, rows):
    for host in hosts:
        assert sorted(tuples(caught_up(host.open(name), tables))) == rows


def test_the_manual_s_example_runs(hosts):
    manual = (ROOT / "docs" / "cluster.md").read_text()
    config, script = (
        re.search(rf"```{it}\n(.*?)```", manual, re.S)[1] for it in ("toml", "python")
    )
    for host in hosts:
        host.config.write_text(re.sub("this_host = .*", f'this_host = "{host.address}"', config))
        host.serve()
    eventually(lambda: not any(host.open("busiest").stale for host in hosts))
    environment = os.environ | {"TICKTABLE_DIR": str(hosts[1].store)}
    command = [sys.executable, "-c", script]
    subprocess.run(command, env=environment, check=True, timeout=PATIENCE_SECONDS)
    eventually(lambda: tuples(hosts[0].open("busiest").snapshot()) == [("Tools", 10)])


def test_equal_keys_on_two_hosts_both_count_and_an_error_on_one_shows_on_all(hosts, trades):
    serve(hosts, {"lots": "SELECT id, 8 / size AS lots FROM trades"})
    shows(hosts, "lots", trades, [(1, 2), (1, 4), (1, 8)])
    trades[2].upsert({"id": 2, "size": 0})
    trades[2].upsert({"id": 1, "size": 8})
    for host in hosts:
        is_stale(host.open("lots"), "zero")
        assert sorted(tuples(host.open("lots").snapshot())) == [(1, 2), (1, 4), (1, 8)]
    assert hosts[0].status("lots")["state"] == "failed"
    trades[2].delete([2])
    shows(hosts, "lots", trades, [(1, 1), (1, 4), (1, 8)])


def test_every_kind_of_reader_learns_that_the_cluster_is_down(hosts, trades):
    first, second, third = hosts
    serve(hosts, TOTAL)
    shows(hosts, "total", trades, [(7,)])
    total = first.open("total")
    first.sql("CREATE MATERIALIZED VIEW twice AS SELECT 2 * size AS size FROM total")
    assert first.sql("UPDATE trades SET size = 11; SELECT * FROM total") == [{"size": 17}]
    status = first.status("total")
    assert (status["state"], status["lag_commits"]) == ("live", 0)
    with pytest.raises(Refused, match="view"):
        first.sql("DELETE FROM total")

    # The worker goes first, so that neither of the two can mark the view.
    second.process.send_signal(signal.SIGSTOP)
    second.kill_worker()
    second.kill()
    with pytest.raises(Refused, match="the cluster is down: no server runs it"):
        second.sql("SELECT * FROM total")
    second.start("--store", second.store)
    is_stale(second.open("total"), "no server runs it")
    second.kill()

    reason = f"the cluster is down: waiting for {second.address}"
    eventually(lambda: total.stale == third.open("total").stale == reason)
    is_stale(first.open("twice"), reason)
    trades[0].upsert({"id": 1, "size": 21})
    with pytest.raises(tt.Stale, match=reason):
        total.wait_for(trades[0])
    with pytest.raises(Refused, match=reason):
        first.sql("SELECT * FROM total")
    assert first.status("total")["state"] == "stopped"
    assert tuples(total.snapshot()) == [(17,)]

    second.serve()
    shows(hosts, "total", trades, [(27,)])
    shows([first], "twice", [total], [(54,)])


def test_hosts_that_differ_say_how_and_a_stranger_at_the_port_does_no_harm(hosts, trades):
    first, second, third = hosts
    for host in hosts:
        host.configure(hosts, TOTAL)
    third.configure([first, third], TOTAL)
    for host in hosts:
        host.serve()
    total = first.open("total")
    is_stale(total, f"{third.ip} has another release or list of hosts")
    knock = f"import socket; socket.create_connection(('{first.ip}', 8816)).send(b'GET / ' * 99)"
    subprocess.run([*second.network.enter, sys.executable, "-c", knock], check=True)
    assert len(total) == 0

    third.kill()
    third.configure(hosts, {"total": "SELECT max(size) AS size FROM trades"})
    third.serve()
    is_stale(total, f'{third.address} has another query for "total"')

    third.kill()
    trades[1].add_column("venue", "string")
    third.configure(hosts, TOTAL)
    third.serve()
    is_stale(total, f'{second.address} has other columns in the sources of "total"')
    trades[1].drop_column("venue")
    shows(hosts, "total", trades, [(7,)])


def test_the_cluster_recovers_from_changes_to_its_tables(hosts, trades):
    first, second, _ = hosts
    mine = first.create_table("total", {"mine": [1]})
    serve(hosts, TOTAL)
    is_stale(second.open("total"), f"waiting for {first.address}")
    assert (tuples(mine.snapshot()), mine.stale) == ([(1,)], None)
    tt.drop("total", store=first.store)
    shows(hosts, "total", trades, [(7,)])

    total = second.open("total")
    total.append({"size": [99]})
    eventually(lambda: tuples(total.snapshot()) == [(7,)])

    tt.drop("trades", store=second.store)
    is_stale(total, 'view "total"')
    trades[1] = second.create_table("trades", {"id": [5], "size": [50]}, key="id")
    shows(hosts, "total", trades, [(55,)])


def test_a_writer_that_fills_its_ring_many_times_during_a_build_restarts_nothing(hosts):
    first, second, _ = hosts
    rows, notes, ring_bytes = 200_000, 300, 1 << 20
    columns = {"id": "int64", "note": "string"}
    tables = [host.create_table("notes", columns, key="id") for host in (first, second)]
    tables[0].configure(ring_bytes=ring_bytes)
    tables[1].upsert({"id": range(-rows, 0), "note": [""] * rows})
    serve([first, second], {"ids": "SELECT count(DISTINCT id) AS ids FROM notes"})
    is_stale(first.open("ids"), "building")
    [worker], [paused] = first.workers(), second.workers()
    os.kill(paused, signal.SIGSTOP)
    try:
        for id in range(notes):
            tables[0].upsert({"id": id, "note": "x" * (ring_bytes // 100)})
            time.sleep(0.005)
    finally:
        os.kill(paused, signal.SIGCONT)
    shows([first], "ids", tables, [(rows + notes,)])
    assert first.workers() == [worker]


def test_a_view_that_leaves_the_file_stays_stale_until_it_is_dropped(hosts, trades):
    host = hosts[0]
    serve([host], TOTAL)
    shows([host], "total", trades, [(1,)])
    host.process.terminate()
    host.process.wait()
    is_stale(host.open("total"), "no server runs it")

    serve([host], {"ids": "SELECT id FROM trades", "above": "SELECT * FROM total"})
    is_stale(host.open("ids"), 'it reads "total", which must come before it')
    is_stale(host.open("total"), "no longer among the cluster's views")
    host.drop("total")
    assert tt.tables(store=host.store) == ["ids", "trades"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hosts": '["127.0.0.1:1", "127.0.0.2"]'}, "needs a name and a port"),
        ({"hosts": '["127.0.0.1:1", "127.0.0.2:0"]'}, "needs a name and a port"),
        ({"hosts": '["127.0.0.1:1", "127.0.0.1:1"]'}, "twice"),
        ({"this_host": '"127.0.0.2:1"'}, "not among hosts"),
        ({"views": "{}"}, "no view"),
        ({"views": '{ v = "DELETE FROM t" }'}, "one SELECT"),
        ({"views": '{ local = "SELECT 2" }'}, "among the cluster's views too"),
        ({"workers": "4"}, "unknown field"),
    ],
)
def test_a_bad_section_is_refused_before_anything_starts(store, tmp_path, changes, words):
    section = {
        "hosts": '["127.0.0.1:1"]',
        "this_host": '"127.0.0.1:1"',
        "views": '{ v = "SELECT 1" }',
    } | changes
    lines = ["[views]", 'local = "SELECT 1"', "[cluster]", *map(" = ".join, section.items())]
    (tmp_path / "bad.toml").write_text("\n".join(lines))
    command = [*rust("ticktable-server"), "serve", "--port", "0", "--config", tmp_path / "bad.toml"]
    done = completed(command)
    assert done.returncode == 1
    assert words in done.stderr
    assert os.listdir(store) == []
