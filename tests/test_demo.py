import re
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from programs import ORDER_BOOK, PATIENCE_SECONDS, rust
from reference_book import ReferenceBook

READERS = ["Rust snapshot", "Python snapshot", "Node snapshot", "Python replica"]
# Live orders, bids and the sum of volume, as published with the feed.
BITSTAMP_FIGURES = {
    100_000: (6514, 2764, Decimal("180343.26295936")),
    200_000: (6512, 2767, Decimal("180338.97862380")),
    300_000: (6516, 2762, Decimal("180341.64156787")),
    314_057: (0, 0, 0),
}
FIGURES = """
    SELECT count(*), count(*) FILTER (side = 'bid'), coalesce(sum(volume::DECIMAL(18, 8)), 0),
           max(price) FILTER (side = 'bid'), min(price) FILTER (side = 'ask')
    FROM book
"""


@pytest.fixture
def demo(start):
    def demo(*options, publisher=None):
        publisher = publisher or rust("order-book")[0]
        command = [sys.executable, ORDER_BOOK / "demo.py", "--publisher", publisher, *options]
        return start(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    return demo


def printed_figures(demo):
    """The demo's closing table, by event and reader."""
    output, errors = demo.communicate(timeout=PATIENCE_SECONDS * 3)
    assert demo.returncode == 0, errors
    assert re.search(r"bid .* ask .* from Rust +\d+/\d+", output)
    rows = re.findall(r"^ *(\d+)  (\w+ \w+) (.*)$", output.replace(",", ""), re.MULTILINE)
    return {
        (int(event), reader): tuple(
            None if cell == "-" else Decimal(cell) for cell in cells.split()
        )
        for event, reader, cells in rows
    }


def duckdb_figures(feed, events):
    book = ReferenceBook(feed)
    expected = {}
    for event in events:
        [row] = book.query(event, FIGURES)
        figures = tuple(None if value is None else Decimal(str(value)) for value in row)
        expected |= {(event, reader): figures for reader in READERS}
        expected[event, "Node quote"] = figures[-2:]
    return expected


def test_every_reader_agrees_with_duckdb_on_a_generated_feed(demo, generated_feed):
    printed = printed_figures(demo("--feed", generated_feed, "--checkpoint-every", "10000"))
    assert printed == duckdb_figures(generated_feed, [10_000, 20_000, 25_000])


def test_every_reader_gives_the_published_figures_of_the_bitstamp_feed(demo, bitstamp_feed):
    printed = printed_figures(demo("--feed", bitstamp_feed, "--rate", "0"))
    assert printed == duckdb_figures(bitstamp_feed, BITSTAMP_FIGURES)
    for event, figures in BITSTAMP_FIGURES.items():
        assert [printed[event, reader][:3] for reader in READERS] == [figures] * len(READERS)


def test_the_demo_fails_when_the_languages_disagree(demo, generated_feed, tmp_path):
    miscounting = tmp_path / "order-book"
    miscounting.write_text(f"""#!/bin/sh\n'{rust("order-book")[0]}' "$@" | sed 's/"bids":/&1/'\n""")
    miscounting.chmod(0o755)
    running = demo("--feed", generated_feed, "--rate", "0", publisher=miscounting)
    _, errors = running.communicate(timeout=PATIENCE_SECONDS)
    assert running.returncode == 1
    assert "Node snapshot after event 25000" in errors


@pytest.mark.parametrize("ending", ["interrupt", "terminate", "bad line"])
def test_the_demo_leaves_nothing_behind(demo, generated_feed, tmp_path, ending):
    feed = tmp_path / "feed.csv"
    feed.write_text(generated_feed.read_text() + "1,cheap,1,created,bid\n")
    running = demo("--feed", feed, "--rate", "8000")
    next(line for line in running.stdout if line.startswith("event"))
    children = Path(f"/proc/{running.pid}/task/{running.pid}/children").read_text().split()
    assert len(children) == 3
    store = Path(re.search(r"/\S+\.tick", Path(f"/proc/{children[0]}/maps").read_text())[0]).parent

    if ending != "bad line":
        running.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGTERM)
    _, errors = running.communicate(timeout=PATIENCE_SECONDS)

    assert running.returncode != 0
    assert "line 25002" in errors if ending == "bad line" else errors == ""
    assert not store.exists()
    assert [child for child in children if Path(f"/proc/{child}").exists()] == []
