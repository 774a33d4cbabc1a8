"""The commands in the page on files print what the page says."""

import os
import re
import subprocess

from programs import PATIENCE_SECONDS, ROOT, rust


def test_the_examples_run(store, tmp_path):
    page = (ROOT / "docs" / "files.md").read_text()
    transcript = "".join(re.findall(r"^```console\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.MULTILINE)
    assert steps
    path = f"{rust('ticktable')[0].parent}{os.pathsep}{os.environ['PATH']}"
    for command, shown in steps:
        result = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if result.returncode:
            assert result.stderr == shown
        else:
            assert result.stdout == shown
