import pytest
from viewing import Views

import ticktable as tt


@pytest.fixture
def views(start):
    """The views of the test's store, with a server running."""
    views = Views(start)
    views.start()
    return views


@pytest.fixture
def trades(store):
    rows = {"id": [1, 2, 3], "symbol": ["ABC", "ABC", "XYZ"], "size": [10, 20, 5]}
    return tt.create("trades", rows, key="id")


@pytest.fixture
def volume(views, trades):
    """A view that holds ("ABC", 30) and ("XYZ", 5)."""
    return views.create("volume", "SELECT symbol, sum(size) AS total FROM trades GROUP BY symbol")
