"""docs/postgres.md tells the truth."""

import re
import subprocess
import sys

from programs import PATIENCE_SECONDS, ROOT


def test_the_examples_run(serve, monkeypatch):
    monkeypatch.delenv("TICKTABLE_TOKEN")
    manual = (ROOT / "docs" / "postgres.md").read_text()
    examples = re.findall(r"^```python\n(.*?)^```", manual, re.DOTALL | re.MULTILINE)
    assert examples
    program = "\n".join(examples).replace("5433", str(serve().postgres_port))
    subprocess.run([sys.executable, "-c", program], check=True, timeout=PATIENCE_SECONDS)
