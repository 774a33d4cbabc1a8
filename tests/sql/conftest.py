import os

import pytest
from programs import rust


@pytest.fixture(autouse=True)
def programs_on_path(store, monkeypatch, tmp_path):
    """An empty store and folder, and the programs as they are once installed."""
    built = rust("ticktable-server")[0].parent
    monkeypatch.setenv("PATH", f"{built}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(tmp_path)
