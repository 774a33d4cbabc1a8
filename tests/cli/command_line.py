"""Running `ticktable` as a user does."""

import json

import pyarrow as pa
from programs import attempt, command, output_of

import ticktable as tt


def run(*arguments, **options):
    """The output of a command that must succeed."""
    return output_of(command(*arguments), **options)


def run_json(*arguments):
    return json.loads(run(*arguments, "--json"))


def refusal(*arguments, **options):
    """The message of a command that must fail cleanly."""
    result = attempt(*arguments, **options)
    assert result.returncode in (1, 2), result
    assert result.stdout == ""
    assert "error: " in result.stderr
    return result.stderr


def dumped(table, *options):
    arrow = run("dump", table, "--format", "arrow", *options, text=False)
    return pa.ipc.open_stream(arrow).read_all()


def rows(table, by=None):
    found = tt.open(table).snapshot().to_pylist()
    return sorted(found, key=lambda row: row[by]) if by else found


def column(table, name):
    return [row[name] for row in rows(table)]


def size(table):
    """How many rows a table has, or None if there is no such table."""
    return len(tt.open(table)) if table in tt.tables() else None


def write(name, text, mode="w"):
    with open(name, mode) as file:
        file.write(text)
    return name
