"""A store's live views, and the server that keeps them."""

import json
import subprocess
from collections import Counter
from contextlib import suppress

from programs import PATIENCE_SECONDS, completed, rust

import ticktable as tt


class Refused(Exception):
    """A statement failed, with these words."""


class Views:
    def __init__(self, start):
        self._start, self._tables, self.process = start, {}, None

    def start(self, *flags, **options):
        """Starts a server, which `kill` then refers to."""
        command = [*rust("ticktable-server"), "serve", "--port", "0", "--anonymous", *flags]
        self.process = self._start(command, stdout=subprocess.PIPE, **options)
        assert self.process.stdout.readline(), "the server did not start"
        return self.process

    def kill(self):
        self.process.kill()
        self.process.wait()

    def command(self, text):
        return [*rust("ticktable-server"), "sql", "--format", "jsonl", text]

    def sql(self, text):
        """Runs statements in a process of their own."""
        done = completed(self.command(text))
        if done.returncode:
            raise Refused(done.stderr.strip())
        return [json.loads(line) for line in done.stdout.splitlines()]

    def create(self, name, query):
        return self.create_all({name: query})[name]

    def create_all(self, queries):
        statements = (f'CREATE MATERIALIZED VIEW "{name}" AS {it}' for name, it in queries.items())
        self.sql(";\n".join(statements))
        return {name: tt.open(name) for name in queries}

    def drop(self, name, cascade=False):
        self.sql(f'DROP MATERIALIZED VIEW "{name}"{" CASCADE" * cascade}')

    def status(self, name):
        [row] = self.sql(f"SELECT * FROM system.views WHERE name = '{name}'")
        return row

    def settle(self, view):
        """Waits until the view has seen every commit beneath it, and gives its error, if any."""
        for source in {name.removesuffix("/tried") for name in view.positions()}:
            if source not in self._tables:
                self._tables = {table.id: table for table in map(tt.open, tt.tables())}
            with suppress(tt.Stale):
                assert view.wait_for(self._tables[source], timeout=PATIENCE_SECONDS)
        return view.stale

    def rows(self, view):
        error = self.settle(view)
        assert error is None, error
        return view.snapshot().to_arrow()

    def tuples(self, view):
        return tuples(self.rows(view))

    def bag(self, view):
        return Counter(self.tuples(view))


def tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]
