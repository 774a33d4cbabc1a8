"""`watch`, and what other commands show on a terminal."""

import signal
import subprocess
from pathlib import Path

import pyarrow as pa
import pytest
from command_line import refusal, run_json, size
from pseudo_terminal import Terminal

import ticktable as tt

pytestmark = pytest.mark.usefixtures("store")

UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
PAGE_UP, PAGE_DOWN = "\x1b[5~", "\x1b[6~"
HOSTILE = "\x1b]0;title\x07\x1b[2J\r\n\x9b\u202e"


@pytest.fixture
def quotes(store):
    data = {"symbol": ["A", "B"], "bid": [10.5, 7.25]}
    return tt.create("quotes", data, key="symbol", order_by=[("bid", "descending")])


def numbers(first, end):
    return [["n"], *([n] for n in range(first, end))]


def test_the_grid_follows_the_table(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows_grid([["symbol", "bid"], ["A", 10.5], ["B", 7.25]])
        assert terminal.screen.display[2].index(".") == terminal.screen.display[3].index(".")
        quotes.upsert({"symbol": ["B", "C"], "bid": [11.0, None]})
        quotes.delete(["A"])
        terminal.shows_grid([["symbol", "bid"], ["B", 11.0], ["C", "null"]])
        terminal.shows("quotes  2 rows  version 2")


def test_a_rise_flashes_green_and_then_fades(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        quotes.upsert({"symbol": "B", "bid": 99.0})
        green = b"38;5;2"
        terminal.until(lambda: green in terminal.written)
        terminal.shows_grid([["symbol", "bid"], ["B", 99.0], ["A", 10.5]])
        terminal.until(lambda: {it.fg for it in terminal.screen.buffer[2].values()} == {"default"})
        # A only moved down.
        assert b"38;5;1" not in terminal.written


def test_keys_scroll_a_large_table():
    table = tt.create("log", pa.table({"n": range(1_000_000)}))
    with Terminal("watch", "log") as terminal:
        for keys, first in [
            (UP, 0),
            (DOWN + "jj", 3),
            (PAGE_DOWN + " ", 23),
            (PAGE_UP + "k", 12),
            ("G", 999_990),
            ("g", 0),
            ("G", 999_990),
        ]:
            terminal.press(keys)
            terminal.shows_grid(numbers(first, first + 10))
        table.append({"n": 1_000_000})
        terminal.shows_grid(numbers(999_991, 1_000_001))
        terminal.press(UP)
        terminal.shows_grid(numbers(999_990, 1_000_000))
        table.append({"n": 1_000_001})
        terminal.shows("1,000,002 rows")
        terminal.shows_grid(numbers(999_990, 1_000_000))
        table.replace({"n": [0, 1]})
        terminal.shows_grid(numbers(0, 2))


def test_only_the_rows_in_view_are_read():
    tt.create("log", pa.table({"n": pa.repeat(7, 8_000_000)}))
    with Terminal("watch", "log", "--tail") as terminal:
        terminal.shows("rows 7,999,991-8,000,000")
        status = Path(f"/proc/{terminal.process.pid}/status").read_text()
        touched_kib = int(status.split("RssShmem:")[1].split()[0])
        assert 0 < touched_kib * 1024 < run_json("stats", "log")["bytes"] / 10


def test_columns_scroll_and_a_cut_value_says_so():
    tt.create("wide", {"a": ["first"], "b": [123456789012], "c": ["last"]})
    with Terminal("watch", "wide", columns=14) as terminal:
        terminal.shows("first  123456…")
        terminal.press(RIGHT * 5)
        terminal.shows_grid([["c"], ["last"]])
        terminal.press(LEFT)
        terminal.shows_grid([["b"], [123456789012]])


def test_the_grid_follows_a_resize_however_small():
    tt.create("log", {"n": list(range(100))})
    with Terminal("watch", "log") as terminal:
        terminal.shows_grid(numbers(0, 10))
        terminal.resize(40, 33)
        terminal.shows_grid(numbers(0, 30))
        terminal.resize(2, 1)
        terminal.shows("l…")
        terminal.resize(40, 5)
        terminal.shows_grid(numbers(0, 2))


def test_the_grid_follows_schema_changes(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        quotes.add_column("size", "int32")
        quotes.rename_column("symbol", "name")
        terminal.shows_grid([["name", "bid", "size"], ["A", 10.5, "null"], ["B", 7.25, "null"]])
        quotes.drop_column("size")
        terminal.shows_grid([["name", "bid"], ["A", 10.5], ["B", 7.25]])


def test_select_chooses_and_orders_the_columns(quotes):
    with Terminal("watch", "quotes", "--select", "BID,symbol") as terminal:
        terminal.shows_grid([["bid", "symbol"], [10.5, "A"], [7.25, "B"]])


def test_a_pause_holds_one_version_to_scroll_through():
    table = tt.create("log", {"n": list(range(20))})
    with Terminal("watch", "log") as terminal:
        terminal.shows("20 rows")
        terminal.press("p")
        terminal.shows("paused")
        table.replace({"n": [0]})
        terminal.press("G")
        terminal.shows_grid(numbers(10, 20))
        terminal.press("p")
        terminal.shows_grid(numbers(0, 1))


def test_a_dropped_table_is_waited_for(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        tt.drop("quotes")
        terminal.shows("was dropped")
        terminal.shows_grid([])
        tt.create("quotes", {"n": [0]})
        terminal.shows_grid(numbers(0, 1))


@pytest.mark.parametrize(
    "arguments",
    [["watch", "t"], ["dump", "t", "--format", "jsonl"], ["dump", "t", "--select", "a"]],
)
def test_control_characters_never_reach_the_terminal(arguments):
    data = {"a": [HOSTILE], HOSTILE: [HOSTILE.encode()], "b": [{HOSTILE: [HOSTILE]}]}
    tt.create("t", pa.table(data))
    with Terminal(*arguments, columns=200) as terminal:
        terminal.shows(r"\u{9b}\u{202e}")
        terminal.press("q")
        assert terminal.exit_code() == 0
        for control in ["\x1b]", "\x07", "\x9b", "\u202e"]:
            assert control.encode() not in terminal.written


@pytest.mark.parametrize("key", ["q", "\x1b", "\x03"])
def test_quitting_restores_the_terminal(quotes, key):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        assert not terminal.is_restored()
        terminal.press(key)
        assert terminal.exit_code() == 0
        assert terminal.is_restored()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_restores_the_terminal(quotes, number):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        terminal.process.send_signal(number)
        assert terminal.exit_code() == -number
        assert terminal.is_restored()


def test_an_error_is_printed_on_a_restored_terminal(store, quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        tt.drop("quotes")
        Path(store, "quotes.tick").write_bytes(b"not a table")
        assert terminal.exit_code() == 1
        assert terminal.is_restored()
        assert b"error: " in terminal.written.rsplit(b"\x1b[?1049l")[-1]


def test_suspending_restores_the_terminal_until_it_goes_on(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        terminal.press("\x1a")
        status = Path(f"/proc/{terminal.process.pid}/status")
        terminal.until(lambda: "T (stopped)" in status.read_text() and terminal.is_restored())
        terminal.screen.reset()
        terminal.process.send_signal(signal.SIGCONT)
        terminal.shows("7.25")
        terminal.press("q")
        assert terminal.exit_code() == 0
        assert terminal.is_restored()


def test_it_ends_when_the_terminal_closes(quotes):
    with Terminal("watch", "quotes") as terminal:
        terminal.shows("7.25")
        terminal.hang_up()
        assert terminal.process.wait(120) in (1, -signal.SIGHUP)


def test_watch_refuses_what_it_cannot_show(quotes):
    assert "needs a terminal" in refusal("watch", "quotes")
    assert 'no column "ask"' in refusal("watch", "quotes", "--select", "ask")
    assert "--interval" in refusal("watch", "quotes", "--interval", "0s")


def test_binary_formats_are_not_written_to_a_terminal(quotes):
    with Terminal("dump", "quotes", "--format", "parquet") as terminal:
        assert terminal.exit_code() == 1
        terminal.shows("not written to a terminal")


def test_a_load_shows_progress_and_then_wipes_it():
    with Terminal("load", "t", "-", "--follow", stdin=subprocess.PIPE) as terminal:
        with terminal.process.stdin as pipe:
            pipe.write(b"n\n1\n2\n")
            pipe.flush()
            terminal.shows("loading t  2 rows")
        assert terminal.exit_code() == 0
        assert "loading" not in terminal.text()
        assert size("t") == 2
