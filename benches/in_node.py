"""Work that is timed in Node."""

import json
import subprocess
from typing import Any

from .process import ROOT, check

SCRIPTS = ROOT / "benches" / "node"


def in_node(script: str, *arguments: object) -> Any:
    """What a script prints, as JSON."""
    command = ["node", str(SCRIPTS / script), *map(str, arguments)]
    result = subprocess.run(command, stdout=subprocess.PIPE)
    check(result.returncode == 0, f"{script} failed")
    return json.loads(result.stdout)
