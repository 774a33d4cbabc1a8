import inspect
import re
import subprocess
import sys
from pathlib import Path

import ticktable as tt

ROOT = Path(__file__).parents[3]


def test_the_examples_of_the_reference_run(run):
    page = (ROOT / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples
    run("\n".join(examples))


def test_the_stubs_match_the_module():
    command = [sys.executable, "-m", "mypy.stubtest", "ticktable._native"]
    command += ["--mypy-config-file", ROOT / "pyproject.toml"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_everything_public_has_a_docstring():
    public = [getattr(tt, name) for name in tt.__all__]
    for kind in filter(inspect.isclass, public[:]):
        public += [member for name, member in vars(kind).items() if not name.startswith("_")]
    assert [each for each in public if not each.__doc__] == []
