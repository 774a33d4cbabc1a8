import gzip

import pytest
from programs import PATIENCE_SECONDS, completed, rust
from reference_book import ReferenceBook, as_tuples

import ticktable as tt

pytestmark = pytest.mark.usefixtures("store")

HEADER = "id,price,volume,action,direction\n"
FEED = HEADER + "1,10.5,2,created,bid\n2,11,7e-06,created,ask\n1,10.5,1,changed,bid\n"
BOOK = [(1, 10.5, 1, "bid"), (2, 11, 7e-06, "ask")]


def publish(feed):
    return completed([*rust("order-book"), "publish", feed])


def book():
    return sorted(as_tuples(tt.open("orders").snapshot()))


def test_a_handler_that_is_killed_and_restarted_commits_each_event_once(start, generated_feed):
    reference = ReferenceBook(generated_feed)
    for kill_after in 100, 2500, 5000:
        handler = start([*rust("order-book"), "publish", "--rate", "5000", generated_feed])
        orders = tt.open("orders", timeout=PATIENCE_SECONDS)
        assert orders.wait(kill_after, PATIENCE_SECONDS)
        handler.kill()
        handler.wait()
        assert orders.positions() == {generated_feed.name: orders.version}
        assert book() == reference.query(orders.version, "FROM book ORDER BY id")

    for _ in range(2):
        assert publish(generated_feed).returncode == 0
        assert orders.version == reference.events
        assert book() == reference.query(reference.events, "FROM book ORDER BY id")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.csv", FEED.encode()),
        ("packed.csv.gz", gzip.compress(FEED.encode())),
        ("windows.csv", FEED.replace("\n", "\r\n").encode("utf-8-sig")),
        ("spaced.csv", FEED.upper().replace(",", " , ").replace("\n", "\n\n,,,,\n").encode()),
        ("unterminated.csv", FEED.strip().encode()),
        (
            "shuffled.csv",
            b'direction,note,volume,action,price,id\nbid,"a,b",1,created,10.5,1\n'
            b"ask,,7e-06,created,11,2\nask,,1,deleted,12,3\n",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_feed_reads_the_same_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert publish(tmp_path / name).returncode == 0
    assert book() == BOOK


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("3.5,1,1,created,bid", 'id is "3.5"'),
        ("3,NaN,1,created,bid", 'price is "NaN"'),
        ("3,1,,created,bid", 'volume is ""'),
        ("3,1,1,filled,bid", 'action is "filled"'),
        ("3,1,1,created,buy", 'direction is "buy"'),
        ("3,1,000.5,1,created,bid", "6 fields, but the header has 5"),
    ],
)
def test_a_bad_line_is_named_and_the_events_before_it_are_kept(tmp_path, line, cause, newline):
    feed = tmp_path / "feed.csv"
    feed.write_text(f"{FEED}\n{line}", newline=newline)
    refused = publish(feed)
    assert refused.returncode == 1
    assert f"feed.csv: line 6: {cause}" in refused.stderr
    assert book() == BOOK


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (FEED.replace(",", ";"), 'line 1: no column "id"'),
        (FEED.replace("volume", "price"), 'line 1: two columns are named "price"'),
    ],
)
def test_a_file_without_the_header_creates_no_table(tmp_path, content, cause):
    (tmp_path / "feed.csv").write_text(content)
    assert cause in publish(tmp_path / "feed.csv").stderr
    assert tt.tables() == []


def test_a_truncated_archive_is_not_taken_for_a_shorter_feed(tmp_path, generated_feed):
    feed = tmp_path / "feed.csv.gz"
    feed.write_bytes(gzip.compress(generated_feed.read_bytes())[:-1000])
    refused = publish(feed)
    assert refused.returncode == 1
    assert f"after line {tt.open('orders').version + 1}" in refused.stderr
