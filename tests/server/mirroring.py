"""Running `load` and `dump` with dh:// URLs."""

import subprocess

from programs import completed, output_of, rust


def url(server, name):
    return f"dh://127.0.0.1:{server.port}/{name}"


def command(*words):
    return [*rust("ticktable-server"), *map(str, words)]


def succeed(*words):
    output_of(command(*words))


def refusal(*words):
    result = completed(command(*words))
    assert result.returncode != 0
    assert "panicked" not in result.stderr
    return result.stderr


def follow(start, *words):
    """Starts a command with --follow, and returns once its first snapshot is committed."""
    process = start(command(*words, "--follow"), stderr=subprocess.PIPE)
    news = process.stderr.readline()
    assert "in step" in news, news
    return process
