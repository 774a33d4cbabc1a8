"""Running `load` and `dump`, and looking at what they did."""

import json

from programs import attempt

import ticktable as tt


def run(*words, status=0):
    """What a command says on standard error."""
    ended = attempt(*words)
    assert ended.returncode == status, ended.stderr
    return ended.stderr


def arrow(name):
    return tt.open(name).snapshot().to_arrow()


def rows(name, by=None):
    """The rows of a table, and none if there is no table."""
    found = arrow(name).to_pylist() if name in tt.tables() else []
    return sorted(found, key=lambda row: row[by]) if by else found


def types(name):
    return {field.name: str(field.type) for field in arrow(name).schema}


def causes(name):
    """Why each offset was refused."""
    return {row["offset"]: row["cause"] for row in rows(f"{name}_errors")}


def header(message, name):
    return dict(message.headers())[f"ticktable.{name}"].decode()


def parsed(part):
    return None if part is None else json.loads(part)
