"""Adds the compiled parts to the wheel: the extension module, the command and the widget."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "ticktable/_native.abi3.so"


class CompiledParts(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        extension, command = self._build_rust()
        self._build_widget()
        platform = sysconfig.get_platform().replace("-", "_")
        build_data["tag"] = f"cp311-abi3-{platform}"
        build_data["pure_python"] = False
        build_data["shared_scripts"][command] = "ticktable"
        if version == "editable":
            in_place = Path(self.root, "bindings", "python", EXTENSION)
            # Writing over the old library would crash any process that has it loaded.
            in_place.unlink(missing_ok=True)
            shutil.copy(extension, in_place)
        else:
            build_data["force_include"][extension] = EXTENSION

    def _build_rust(self) -> tuple[str, str]:
        """Builds both crates in one run of cargo, so that Arrow is compiled once."""
        if not shutil.which("cargo"):
            self.app.abort("cargo was not found. Building ticktable needs Rust 1.95 or later.")
        cargo = ["cargo", "build", "--locked", "--release"]
        cargo += ["--package", "ticktable-python", "--package", "ticktable-cli"]
        output = subprocess.check_output(
            [*cargo, "--message-format=json-render-diagnostics"],
            cwd=self.root,
            # The stable ABI needs no interpreter, and naming one would rebuild pyo3 for each.
            env=os.environ | {"PYO3_NO_PYTHON": "1"},
        )
        messages = map(json.loads, output.splitlines())
        files = {Path(file).name: file for each in messages for file in each.get("filenames", [])}
        return files["lib_native.so"], files["ticktable"]

    def _build_widget(self) -> None:
        if not shutil.which("npm"):
            self.app.display_warning("npm was not found, so this build has no notebook widget.")
            return
        for step in (["ci", "--include=dev", "--no-audit", "--no-fund"], ["run", "build"]):
            subprocess.check_call(["npm", *step], cwd=Path(self.root, "bindings", "browser"))
