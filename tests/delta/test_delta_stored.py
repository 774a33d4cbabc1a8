"""A Delta table that an earlier build wrote restores its table, and its sink goes on."""

import pytest
from lakes import history, numbers, read, run
from programs import output_of
from write_archives import ARCHIVE, KINDS, ROWS, rows

import ticktable as tt


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_restores_its_table_and_takes_more_rows(name):
    output_of(["tar", "--extract", "--no-same-owner", "-f", ARCHIVE])
    run("load", name, name)
    table = tt.open(name)
    assert sorted(numbers(table.snapshot())) == [7, 8, 9]
    assert table.positions()["feed"] == 7

    table.append(rows([ROWS, ROWS + 1]))
    assert sorted(numbers(table.snapshot())) == [9, 10, 11]
    run("dump", name, name)
    assert sorted(numbers(read(name))) == sorted(numbers(history(name))) == list(range(12))
