"""Barrage written by hand from its specification, over gRPC and over the WebSocket."""

import json
import struct
from contextlib import contextmanager

import flatbuffers
import pyarrow as pa
from flatbuffers import number_types
from programs import PATIENCE_SECONDS
from pyarrow import flight
from websockets.sync.client import connect

SUBSCRIPTION, UPDATE, SNAPSHOT, PUBLICATION = 5, 6, 7, 8
MAGIC = 0x6E687064


def row_range(first, last):
    """A row set of one range, in offsets of 64 bits."""
    offset, end = b"\x0b", b"\x20"
    return offset + struct.pack("<q", first) + offset + struct.pack("<q", first - last) + end


def flat_table(slots):
    """A flatbuffer of one table. A slot holds bytes, or a `(type name, number)` pair."""
    builder = flatbuffers.Builder()
    vectors = {n: builder.CreateByteVector(v) for n, v in slots.items() if isinstance(v, bytes)}
    builder.StartObject(max(slots) + 1)
    for slot, value in slots.items():
        if slot in vectors:
            builder.PrependUOffsetTRelativeSlot(slot, vectors[slot], 0)
        else:
            builder.PrependSlot(getattr(number_types, f"{value[0]}Flags"), slot, value[1], 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())


def wrapped(kind, slots):
    return flat_table({0: ("Uint32", MAGIC), 1: ("Int8", kind), 2: flat_table(slots)})


def request(kind, name, viewport=None):
    return wrapped(kind, {0: f"s/{name}".encode()} | ({2: viewport} if viewport else {}))


def adding(rows):
    """The metadata of an update that adds two or more rows."""
    return wrapped(UPDATE, {6: row_range(0, rows - 1)})


def exchange(client, metadata, options=None):
    """Starts a DoExchange with a request, and returns its writer and reader."""
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_command(b"dphn"), options)
    writer.write_metadata(pa.py_buffer(metadata))
    return writer, reader


def padded(part):
    return part + bytes(-len(part) % 8)


class Socket:
    def __init__(self, connection):
        self.connection, self.schema = connection, None

    def send(self, metadata=b"", arrow=None):
        """Sends one frame, with a schema or a batch if one is given."""
        header = body = b""
        if arrow is not None:
            message = pa.ipc.read_message(arrow.serialize())
            header, body = message.metadata.to_pybytes(), bytes(message.body or b"")
        lengths = struct.pack("<II", len(metadata), len(header))
        self.connection.send(lengths + padded(metadata) + padded(header) + body)

    def receive(self):
        """The metadata of the next frame, and its IPC message if it has one."""
        frame = self.connection.recv(PATIENCE_SECONDS)
        assert isinstance(frame, bytes), frame
        metadata_len, header_len = struct.unpack_from("<II", frame)
        metadata = frame[8 : 8 + metadata_len]
        if not header_len:
            return metadata, None
        prefix = struct.pack("<ii", -1, header_len + -header_len % 8)
        return metadata, pa.ipc.read_message(prefix + frame[8 + len(padded(metadata)) :])

    def batch(self):
        if self.schema is None:
            self.schema = pa.ipc.read_schema(self.receive()[1])
        return pa.ipc.read_record_batch(self.receive()[1], self.schema)

    def rows(self):
        return self.batch().to_pylist()

    def error(self):
        """The error that comes next."""
        return json.loads(self.connection.recv(PATIENCE_SECONDS))["error"]


@contextmanager
def websocket(server, login="{}", **options):
    url = server.url.replace("http", "ws", 1) + "api/exchange"
    with connect(url, proxy=None, open_timeout=PATIENCE_SECONDS, **options) as connection:
        if login is not None:
            connection.send(login)
        yield Socket(connection)
