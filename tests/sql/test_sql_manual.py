"""docs/sql.md tells the truth."""

import re
import sys

from programs import ROOT, completed, shell

RUNNERS = {
    "sh": shell,
    "python": lambda source, folder: completed([sys.executable, "-c", source], cwd=folder),
    "js": lambda source, _: completed(["node", "--input-type=module", "-e", source], cwd=ROOT),
}


def test_the_examples_print_what_the_page_says(tmp_path):
    page = (ROOT / "docs" / "sql.md").read_text()
    pattern = r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    examples = re.findall(pattern, page, re.DOTALL | re.MULTILINE)
    assert {language for language, _, _ in examples} == set(RUNNERS)
    for language, source, shown in examples:
        result = RUNNERS[language](source, tmp_path)
        assert (result.returncode, result.stdout) == (0, shown), result.stderr
