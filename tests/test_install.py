"""Each way to install works in an empty folder, and runs the example of the README.

The builds are real, but unoptimised, and keep their compiled dependencies in `target/install`.
"""

import os
import re
import shutil
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from programs import ROOT

README = (ROOT / "README.md").read_text()
BUILD_SETTINGS = {
    "CARGO_TARGET_DIR": str(ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "install"),
    "CARGO_PROFILE_RELEASE_OPT_LEVEL": "0",
    "npm_config_audit": "false",
    "npm_config_fund": "false",
}


def run(*command, cwd, env=None):
    env = env or os.environ | BUILD_SETTINGS
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


Project = namedtuple("Project", ["folder", "path"])


def install(folder, for_pip, for_npm):
    """A project that has the two packages and nothing else."""
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
    pip = [sys.executable, "-m", "pip", "--python", "venv"]
    run(*pip, "install", "--no-cache-dir", for_pip, cwd=folder)
    (folder / "package.json").write_text("{}")
    run("npm", "install", for_npm, cwd=folder)
    # Neither cargo nor the checkout's own programs are in reach.
    path = [folder / "venv" / "bin", Path(shutil.which("node")).parent, os.defpath]
    return Project(folder, os.pathsep.join(map(str, path)))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed or not, as a repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--no-verify", "--message=Copy"]):
        run(*git, *step, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def from_git(repository, tmp_path_factory):
    url = f"git+{repository.as_uri()}"
    return install(tmp_path_factory.mktemp("from-git"), url, url)


@pytest.fixture(scope="module")
def from_packages(repository, from_git, tmp_path_factory):
    # The files of an sdist carry an old date, so cargo would take any earlier build for theirs.
    # `from_git` has just built these very sources.
    packages = tmp_path_factory.mktemp("packages")
    # This makes the sdist, and then the wheel from the sdist.
    run(sys.executable, "-m", "build", "--outdir", packages, cwd=repository)
    run("npm", "ci", "--ignore-scripts", cwd=repository)
    run("npm", "pack", "--pack-destination", packages, cwd=repository)
    [wheel], [tarball] = packages.glob("*.whl"), packages.glob("*.tgz")
    return install(tmp_path_factory.mktemp("from-packages"), wheel, tarball)


@pytest.fixture(params=["from_git", "from_packages"])
def project(request):
    return request.getfixturevalue(request.param)


def block(first_words):
    """The one block of code in the README that starts so."""
    blocks = re.findall(r"^```\w+\n(.*?)^```", README, re.DOTALL | re.MULTILINE)
    [found] = [code for code in blocks if code.startswith(first_words)]
    return found


def test_the_example_of_the_readme_runs_across_python_and_node(project, store, start):
    options = {"cwd": project.folder, "env": {"PATH": project.path, "TICKTABLE_DIR": store}}
    for comment, name in (("#", "feed.py"), ("//", "follow.mjs"), ("#", "look.py")):
        (project.folder / name).write_text(block(f"{comment} {name}"))

    run("sh", "-ec", block("printf"), **options)
    follower = start(["node", "follow.mjs"], stdout=subprocess.PIPE, **options)
    assert sorted(follower.stdout.readline() for _ in range(2)) == ["ABC 10.5\n", "XYZ 7.25\n"]
    feed = start(["python", "feed.py"], **options)
    ticks = [follower.stdout.readline() for _ in range(3)]
    assert ticks == ["ABC 10.75\n", "ABC 11\n", "ABC 11.25\n"]
    feed.kill()

    assert "{'symbol': 'XYZ', 'bid': 7.25}" in run("python", "look.py", **options)
    run("sh", "-ec", block("ticktable ls"), **options)
    assert "XYZ,7.25" in (project.folder / "latest.csv").read_text().splitlines()
    assert list(Path(store).glob("quotes*")) == []


def test_the_packages_bring_their_types_and_the_widget(project):
    [package] = project.folder.glob("venv/lib/*/site-packages/ticktable")
    for name in ("py.typed", "_native.pyi", "_static/widget.js"):
        assert (package / name).is_file()
    assert (project.folder / "node_modules/ticktable/bindings/node/dist/index.d.ts").is_file()
