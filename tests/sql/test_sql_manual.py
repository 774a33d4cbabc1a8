"""docs/sql.md tells the truth."""

import re
import subprocess
import sys

from programs import PATIENCE_SECONDS, ROOT

RUNNERS = {
    "sh": ["bash", "-euo", "pipefail", "-c"],
    "python": [sys.executable, "-c"],
    "js": ["node", "--input-type=module", "-e"],
}


def test_the_examples_print_what_the_page_says(tmp_path):
    page = (ROOT / "docs" / "sql.md").read_text()
    pattern = r"^```(\w+)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    examples = re.findall(pattern, page, re.DOTALL | re.MULTILINE)
    assert {language for language, _, _ in examples} == set(RUNNERS)
    for language, source, shown in examples:
        result = subprocess.run(
            [*RUNNERS[language], source],
            cwd=ROOT if language == "js" else tmp_path,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert (result.returncode, result.stdout) == (0, shown), result.stderr
