"""A public file of order events becomes the book that DuckDB makes of it."""

import gzip
from itertools import islice

import pytest
from command_line import dumped, run
from reference_book import ReferenceBook, as_tuples

pytestmark = pytest.mark.usefixtures("store")


def test_bitstamp_events_give_duckdbs_order_book(bitstamp_feed):
    options = ["--key", "id", "--delete-when", "action=deleted"]
    with gzip.open(bitstamp_feed, "rt") as feed:
        run("load", "book", "-", *options, input="".join(islice(feed, 1 + 200_000)))
    book = as_tuples(dumped("book", "--select", "id,price,volume,direction"))
    assert sorted(book) == ReferenceBook(bitstamp_feed).query(200_000, "FROM book ORDER BY id")
    run("load", "book", bitstamp_feed, *options)
    assert len(dumped("book")) == 0
