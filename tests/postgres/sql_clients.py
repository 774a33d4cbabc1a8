"""A server that speaks SQL, and ways to talk to it."""

import os
import socket
import struct
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
from adbc_driver_flightsql import DatabaseOptions, dbapi
from programs import PATIENCE_SECONDS, output_of
from serving import TOKEN, Server

HERE = Path(__file__).parent
ENDLESS = "SELECT sum(value % 7) FROM generate_series(1, 9000000000000000000)"


@dataclass
class SqlServer(Server):
    postgres_url: str

    @property
    def postgres_port(self):
        return urlsplit(self.postgres_url).port

    def connect(self, **options):
        return psycopg.connect(self.postgres_url, **{"user": "ada", "password": TOKEN} | options)

    def adbc(self, token=TOKEN):
        header = {DatabaseOptions.AUTHORIZATION_HEADER.value: f"Bearer {token}"}
        return dbapi.connect(f"grpc://127.0.0.1:{self.port}", header, autocommit=True)

    def psql_command(self, *commands):
        flags = [word for command in commands for word in ("-c", command)]
        return ["psql", "-X", "-v", "ON_ERROR_STOP=1", *flags, self.postgres_url]

    def psql(self, *commands):
        return run(self.psql_command(*commands))

    def is_busy(self):
        """Whether it used the processor for a good part of the next moment."""

        def ticks():
            fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
            return int(fields[11]) + int(fields[12])

        before = ticks()
        time.sleep(0.3)
        return ticks() - before > 2


def client_environment():
    return os.environ | {"PGUSER": "ada", "PGPASSWORD": TOKEN, "LC_ALL": "C.UTF-8"}


def run(command):
    """The output of a client that knows the password."""
    return output_of(command, env=client_environment())


def refused(sqlstate, match=None):
    return pytest.raises(psycopg.Error, match=match, check=lambda it: it.sqlstate == sqlstate)


def rows_of(table):
    return sorted((tuple(row.values()) for row in table.snapshot().to_pylist()), key=repr)


class Socket:
    """A client of a server with no token, which sends the protocol's messages one by one."""

    def __init__(self, server):
        self.socket = socket.create_connection(
            ("127.0.0.1", server.postgres_port), PATIENCE_SECONDS
        )
        self.reader = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reader.close()
        self.socket.close()

    def send(self, kind, body=b""):
        self.socket.sendall(kind + struct.pack("!I", len(body) + 4) + body)

    def greet(self, minor=0):
        self.send(b"", struct.pack("!HH", 3, minor) + b"user\0ada\0\0")

    def log_in(self):
        self.greet()
        self.until(b"Z")
        return self

    def receive(self):
        """The type and the body of a message, or `None` at the end."""
        if not (head := self.reader.read(5)):
            return None
        return head[:1], self.reader.read(struct.unpack("!I", head[1:])[0] - 4)

    def until(self, last):
        messages = [self.receive()]
        while messages[-1][0] != last:
            messages.append(self.receive())
        return messages

    def kinds_until(self, last):
        return b"".join(kind for kind, _ in self.until(last))
