"""What is built has the API that `api/` records, and the record cannot quietly shrink."""

import shutil
import subprocess
import sys

import pytest
from programs import ROOT, completed

RECORDED = "drop(name, missing_ok=False)\n"


def api(*arguments):
    done = completed([sys.executable, "-m", "api", *arguments], cwd=ROOT)
    return done.returncode, done.stderr


@pytest.fixture
def record(tmp_path):
    """A copy of the record of the Python package."""
    shutil.copy(ROOT / "api" / "python.txt", tmp_path)
    return tmp_path / "python.txt"


def on(record, action):
    return api(action, "python", "--folder", record.parent)


def test_the_public_api_is_the_recorded_one():
    status, faults = api("check")
    assert status == 0, faults


def test_an_addition_fails_until_it_is_recorded(record):
    whole = record.read_text()
    record.write_text(whole.replace(RECORDED, ""))
    status, faults = on(record, "check")
    assert status == 1 and f"not recorded: {RECORDED}" in faults
    assert on(record, "add") == (0, "")
    assert record.read_text() == whole


def test_a_changed_default_fails_and_cannot_be_recorded(record):
    earlier = RECORDED.replace("False", "True")
    record.write_text(record.read_text().replace(RECORDED, earlier))
    for action in "add", "check":
        status, faults = on(record, action)
        assert status == 1 and f"removed or changed: {earlier}" in faults
    assert on(record, "afresh") == on(record, "check") == (0, "")


def test_a_changed_rust_signature_fails_and_hidden_items_are_no_promise(tmp_path):
    whole = (ROOT / "api" / "rust.txt").read_text()
    assert "infer_type" not in whole and "set_stale" not in whole
    now, earlier = "Table: pub fn len(&self) -> u64\n", "Table: pub fn len(&self) -> usize\n"
    (tmp_path / "rust.txt").write_text(whole.replace(now, earlier))
    status, faults = api("check", "rust", "--folder", tmp_path)
    assert status == 1 and f"removed or changed: {earlier}" in faults


def test_a_released_line_can_be_retired_but_not_deleted(record):
    whole, line = record.read_text(), "drop_all()\n"
    record.write_text(whole + line)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in "init", "add .", "commit -m Release", "tag --no-sign v0.1.0":
        subprocess.run([*git, *command.split()], cwd=record.parent, check=True, capture_output=True)

    assert "v0.1.0 was released" in on(record, "afresh")[1]
    record.write_text(whole)
    status, faults = on(record, "check")
    assert status == 1 and f"v0.1.0 had, and the record lacks: {line}" in faults
    record.write_text(f"{whole}# The reason.\n# {line}")
    assert on(record, "add") == (0, "")
    assert record.read_text().endswith(f"# {line}")
