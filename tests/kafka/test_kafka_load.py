"""`load` of JSON: types, refusals, offsets and settings."""

import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer
from front import Front
from programs import command, eventually, settles
from serving import make_certificate
from transfers import causes, rows, run, types

import ticktable as tt


def test_json_makes_a_table_that_grows_with_its_messages(broker):
    url = broker.create("t")
    broker.produce("t", [{"id": 1, "price": 10, "note": None, "at": {"x": 1}}])
    run("load", "t", url)
    assert types("t")["price"] == "int64"
    broker.produce("t", [{"id": 2, "price": 10.5, "note": "n", "at": {"y": [1]}}, {"new": True}])
    assert 'loaded 2 messages; table "t" has 3 rows' in run("load", "t", url)
    assert rows("t") == [
        {"id": 1, "price": 10.0, "note": None, "at": {"x": 1, "y": None}, "new": None},
        {"id": 2, "price": 10.5, "note": "n", "at": {"x": None, "y": [1]}, "new": None},
        {"id": None, "price": None, "note": None, "at": None, "new": True},
    ]
    assert tt.open("t").positions()["kafka:t:0"] == 3


def test_json_is_read_however_it_is_spelled(broker):
    spellings = [
        '{"n":1,"s":"é"}',
        '\ufeff{"n":1,"s":"é"}',
        '\r\n{\r\n\t"s" : "\\u00e9" ,\r\n\t"n" : 1\r\n}\r\n',
        '{"N":1.0,"S":"é"}',
        '{"n":1e0,"s":"é"}',
    ]
    url = broker.create("t")
    broker.produce("t", [*spellings, {"big": 2**64 - 1}])
    run("load", "t", url)
    assert causes("t") == {}
    assert rows("t") == [{"n": 1, "s": "é", "big": None}] * 5 + [
        {"n": None, "s": None, "big": 2**64 - 1}
    ]


def test_a_message_that_cannot_be_read_is_set_aside_and_the_stream_goes_on(broker):
    bad = {
        b'{"id": 1': "not valid JSON",
        b"[1, 2]": "must be a JSON object",
        b"": "not valid JSON",
        b'{"id": 1, "s": "\xff"}': "UTF-8",
        b'{"id": 1, "id": 2}': "comes twice",
        b'{"id": null}': "null",
        b'{"id": 1, "n": "many"}': '"many"',
        b'{"id": 1, "n": 123456789012345678901234567890}': "123456789012345678901234567890",
        b'{"id": 1, "n": 0.5}': "does not fit double",
        b"\0\0\0\0\7rest": "pass --registry",
    }
    url, good = broker.create("t"), [{"id": n, "n": 2**60 + 1} for n in range(10, 21)]
    broker.produce("t", [it for pair in zip(good, bad, strict=False) for it in pair] + good[-1:])
    assert '10 messages went to "t_errors"' in run("load", "t", url, "--key", "id")
    assert rows("t", "id") == good
    errors = rows("t_errors", "offset")
    assert [(it["offset"], it["value"]) for it in errors] == list(
        zip(range(1, 20, 2), bad, strict=True)
    )
    for error in errors:
        assert bad[error["value"]] in error["cause"]


def test_a_declared_table_keeps_its_types_unless_it_may_widen(broker):
    url = broker.create("t")
    broker.produce("t", [{"n": 1}, {"n": 1.5}, {"n": "x"}])
    for name, flags in ("firm", []), ("wide", ["--widen"]):
        tt.create(name, {"n": "int64"})
        run("load", name, url, *flags)
    assert (rows("firm"), set(causes("firm"))) == ([{"n": 1}], {1, 2})
    # If the messages come in several batches, the 1 passes through a double and is spelled 1.0.
    assert rows("wide") in [[{"n": one}, {"n": "1.5"}, {"n": '"x"'}] for one in ("1", "1.0")]


def test_a_message_is_a_whole_row_and_a_tombstone_deletes(broker):
    url = broker.create("t")
    broker.produce("t", [{"id": n, "a": 1, "b": 1} for n in range(4)])
    run("load", "t", url, "--key", "id")
    broker.produce("t", [{"id": 0, "a": 2}])
    for key in "1", '"2"', {"id": 3}, None:
        broker.produce("t", [None], key=key)
    run("load", "t", url)
    assert rows("t") == [{"id": 0, "a": 2, "b": None}]
    assert causes("t") == {8: "a tombstone: the message has no key"}


def test_columns_are_chosen_typed_and_read_for_deletes(broker):
    url, time = broker.create("t"), "2026-05-02T09:30:00Z"
    events = [(1, "new"), (2, "new"), (1, "gone")]
    broker.produce("t", [{"id": n, "at": time, "do": do, "junk": [n, do]} for n, do in events])
    flags = "--key id --delete-when do=gone --drop do,junk --type"
    run("load", "t", url, *flags.split(), "at=timestamp[ms, tz=UTC]")
    assert rows("t") == [{"id": 2, "at": datetime(2026, 5, 2, 9, 30, tzinfo=UTC)}]


def test_a_start_at_the_end_is_kept_for_the_next_run(broker):
    url = broker.create("t", 2)
    broker.produce("t", [{"n": 0}], partition=0)
    tt.create("t", {"n": "int64"})
    run("load", "t", url, "--start", "end")
    broker.produce("t", [{"n": 1}], partition=0)
    broker.produce("t", [{"n": 2}], partition=1)
    run("load", "t", url, "--start", "end")
    assert rows("t", "n") == [{"n": 1}, {"n": 2}]


def test_a_start_at_a_time_goes_by_the_broker(broker):
    broker.create("t")
    broker.produce("t", [{"n": n} for n in range(4)])
    now = datetime.now(UTC).timestamp()
    times = [1777714199, 1777714200, now - 1800, now - 60]

    def offset_at(time_ms):
        return next((n for n, time in enumerate(times) if time * 1000 >= time_ms), -1)

    with Front(broker, offset_at=offset_at) as front:
        for name, start in ("a", "2026-05-02T11:30:00+02:00"), ("b", "10m"), ("c", "1s"):
            run("load", name, f"kafka://{front.address}/t", "--start", start)
    assert [[row["n"] for row in rows(name)] for name in "abc"] == [[1, 2, 3], [3], []]


def test_messages_that_the_topic_has_lost_are_not_passed_over_unasked(broker):
    url = broker.create("t")
    broker.produce("t", [{"n": 0}])
    run("load", "t", url)
    for n in 1, 2:
        broker.produce("t", [{"n": n}])
    broker.delete_before("t", 2)
    assert "offset 1 of partition 0" in run("load", "t", url, status=1)
    run("load", "t", url, "--skip-missing")
    assert rows("t") == [{"n": 0}, {"n": 2}]
    shorter = broker.create("shorter")
    assert "made again" in run(
        "load", "t", shorter, "--skip-missing", "--source-name", "kafka:t", status=1
    )


def test_the_marker_of_a_transaction_counts_as_read(broker):
    url = broker.create("t")
    producer = Producer(broker.settings() | {"transactional.id": "test"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce("t", '{"n": 0}')
    producer.commit_transaction()
    run("load", "t", url)
    assert (rows("t"), tt.open("t").positions()["kafka:t:0"]) == ([{"n": 0}], 2)


def test_a_rollback_takes_the_load_back_with_it(broker, follow):
    url = broker.create("t")
    broker.produce("t", [{"n": 0}])
    load = follow("load", "t", url, "--keep-versions", 10)
    settles(lambda: rows("t"), [{"n": 0}])
    broker.produce("t", [{"n": 1}])
    settles(lambda: rows("t"), [{"n": 0}, {"n": 1}])
    tt.open("t").rollback(0)
    settles(lambda: rows("t"), [{"n": 0}, {"n": 1}])
    load.terminate()
    assert load.wait() == 0


def test_loads_that_race_let_no_row_in_twice(broker, follow):
    url, sent = broker.create("t"), [{"n": n} for n in range(300)]
    tt.create("t", {"n": "int64"})
    query = "SELECT pid FROM system.connectors WHERE state = 'running' AND lag = 0"

    def running():
        return subprocess.check_output(command("sql", query, "--format=csv")).count(b"\n") - 1

    # Another spelling of the broker, or the second would stand by.
    for count, spelling in (1, url), (2, url.replace("//", f"//{broker.address},")):
        follow("load", "t", spelling, stderr=subprocess.DEVNULL)
        settles(running, count)
    for start in range(0, 300, 10):
        broker.produce("t", sent[start : start + 10])
    eventually(lambda: tt.open("t").positions()["kafka:t:0"] == 300)
    assert rows("t") == sent


def test_a_full_table_stops_the_load_and_loses_nothing(broker):
    url, sent = broker.create("t"), [{"s": f"{n:010000}"} for n in range(400)]
    broker.produce("t", sent)
    table = tt.create("t", {"s": "string"}, max_bytes=1 << 20)
    assert "max_bytes" in run("load", "t", url, status=1)
    table.configure(max_bytes=1 << 30)
    run("load", "t", url)
    assert (rows("t"), causes("t")) == (sent, {})


def test_sasl_and_tls_pass_through_and_no_password_comes_out(broker, tmp_path, monkeypatch):
    broker.create("t")
    broker.create("copy")
    broker.produce("t", [{"n": 1}])
    chain, key = make_certificate(tmp_path / "tls")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain, key)
    settings = ["security.protocol=SASL_SSL", f"ssl.ca.location={chain}", "sasl.mechanism=PLAIN"]
    settings += ["sasl.username=desk", "sasl.password=env:WORD"]
    flags = [f"--option={setting}" for setting in settings]
    with Front(broker, tls=tls, login=("desk", "sesame")) as front:
        url = f"kafka://{front.address}"
        monkeypatch.setenv("WORD", "barley")
        said = run("load", "t", f"{url}/t", *flags, status=1)
        assert "wrong login" in said and "barley" not in said
        monkeypatch.setenv("WORD", "sesame")
        run("load", "t", f"{url}/t", *flags)
        run("dump", "t", f"{url}/copy", *flags)
        run("load", "copy", f"{url}/copy", *flags)
    assert rows("copy") == [{"n": 1}]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--option sasl.pasword=sesame", "option sasl.pasword: No such configuration property"),
        ("--option auto.offset.reset=latest", "ticktable sets this itself"),
        ("--option isolation.level=read_uncommitted", "ticktable sets this itself"),
        ("--registry ftp://me:sesame@127.0.0.1", "starts with http://"),
        ("--delete-when n=1", "needs a table with a key"),
        ("--key id", 'there is no column "id"'),
    ],
)
def test_a_wrong_option_is_named(broker, flags, cause):
    url = broker.create("t")
    broker.produce("t", [{"n": 1}])
    said = run("load", "t", url, *flags.split(), status=1)
    assert cause in said and "sesame" not in said
    assert "t" not in tt.tables()


@pytest.mark.parametrize("verb", ["load", "dump"])
def test_a_wrong_url_ends_the_command(broker, verb):
    tt.create("t", {"n": "int64"})
    said = run(verb, "t", f"kafka://me:sesame@{broker.address}/t", status=1)
    assert "takes no user" in said and "sesame" not in said
    with broker.down():
        assert "no broker can be reached" in run(verb, "t", broker.url("t"), "--follow", status=1)
