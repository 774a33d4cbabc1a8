"""The config file's sections and own keys, from the server's words on files that it refuses."""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .built import BUILT

_PATIENCE_SECONDS = 60


def items() -> Iterator[str]:
    yield from (f"[{name}]" for name in _listed("unknown = 1", "is none of"))
    yield from (f"[cluster] {key}" for key in _listed("cluster.unknown = 1", "expected one of"))
    for section in "tables", "sources", "sinks":
        [key] = re.findall(r"such as (\w+) =", _refusal(f"[{section}.t]"))
        yield f"[{section}.NAME] {key}, required"
        # No message lists this optional key, so it is tried.
        if "table must be text" in _refusal(f'{section}.t = {{ {key} = "", table = 1 }}'):
            yield f"[{section}.NAME] table"


def _listed(text: str, introduction: str) -> list[str]:
    names = re.findall(r"\w+", _refusal(text).split(introduction)[1])
    return [name for name in names if name != "and"]


def _refusal(text: str) -> str:
    with tempfile.TemporaryDirectory() as store:
        file = Path(store, "config.toml")
        file.write_text(text)
        flags = f"--store={store}", f"--config={file}", "--port=0"
        command = str(BUILT / "ticktable-server"), "serve", *flags
        done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE_SECONDS)
        return done.stderr
