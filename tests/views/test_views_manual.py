"""docs/views.md tells the truth."""

import re
import subprocess
import sys

from programs import PATIENCE_SECONDS, ROOT, rust

MANUAL = (ROOT / "docs" / "views.md").read_text()


def examples(language):
    found = re.findall(rf"^```{language}\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE)
    assert found
    return "\n".join(found)


def test_the_examples_run(views, monkeypatch):
    monkeypatch.setenv("PATH", str(rust("ticktable-server")[0].parent), prepend=":")
    for command in (
        [sys.executable, "-c", examples("python")],
        ["node", "--input-type=module", "-e", examples("js")],
    ):
        subprocess.run(command, cwd=ROOT, check=True, timeout=PATIENCE_SECONDS)


def test_every_column_of_system_views_is_described(views, volume):
    for column in views.status("volume"):
        assert f"`{column}`" in MANUAL
