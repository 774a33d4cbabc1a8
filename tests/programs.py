"""The programs and the data of the tests across processes."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ORDER_BOOK = ROOT / "examples" / "order_book"
BITSTAMP = ROOT.parent / "shared" / "data" / "bitstamp" / "orders-2026-05-02.csv.gz"
LONG = os.environ.get("TICKTABLE_LONG") == "1"
PATIENCE_SECONDS = 120


def rust(name):
    program = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug" / name
    assert program.exists(), f"{name} is not built; run `make dev`"
    return [program]


def peer(language, name):
    """The command for a program in `peers/`."""
    if language == "rust":
        return rust(name.replace("_", "-"))
    interpreter, extension = {"python": (sys.executable, "py"), "node": ("node", "mjs")}[language]
    return [interpreter, ROOT / "tests" / "peers" / f"{name}.{extension}"]
