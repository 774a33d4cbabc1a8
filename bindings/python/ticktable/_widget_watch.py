"""A window of a table, sent to a page whenever it changes."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import pyarrow as pa
from IPython.core.getipython import get_ipython

from ._errors import Error
from ._native import Table

_INTERVAL_SECONDS = 0.05
# The page says "seen" after every 20 frames. When it is late, each further frame adds to the wait.
_UNSEEN_FRAMES = 30
_BACKOFF_SECONDS = 0.2
_MOST_ROWS = 10_000


Send = Callable[[dict[str, Any], list[bytes]], None]


@cache
def cell_is_running() -> threading.Event:
    """First called from a cell, if there is a kernel at all."""
    running = threading.Event()
    if shell := get_ipython():  # type: ignore[no-untyped-call,unused-ignore]
        running.set()
        shell.events.register("pre_run_cell", lambda _info: running.set())
        shell.events.register("post_run_cell", lambda _result: running.clear())
    return running


@dataclass(frozen=True)
class Window:
    first: int | Literal["end"]
    count: int
    columns: list[int]

    def rows(self) -> slice:
        count = min(self.count, _MOST_ROWS)
        return slice(-count, None) if self.first == "end" else slice(self.first, self.first + count)


class Watch:
    """Each frame holds the whole window, so any number of commits merge into one."""

    def __init__(self, table: Table, window: Window, send: Send) -> None:
        self._cell_is_running = cell_is_running()
        self._table = table
        self._window = window
        self._send = send
        self._unseen = 0
        self._schema: pa.Schema | None = None
        self._sent: tuple[object, ...] = ()
        self._closed = False
        self._changed = threading.Condition()
        threading.Thread(target=self._run, name="ticktable view", daemon=True).start()

    def move(self, window: Window) -> None:
        with self._changed:
            self._window = window
            self._changed.notify()

    def seen(self) -> None:
        with self._changed:
            self._unseen = 0
            self._changed.notify()

    def close(self, reason: str | None = None) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        if reason:
            self._send({"error": reason}, [])

    def _run(self) -> None:
        try:
            while not self._closed:
                window = self._window
                version = self._send_frame(window)
                self._rest(window)
                while not self._is_urgent(window):
                    if self._table.wait(version, _INTERVAL_SECONDS) is not None:
                        break
        except (Error, pa.ArrowException, ValueError) as error:
            self.close(str(error))

    def _is_urgent(self, window: Window) -> bool:
        return self._closed or self._window is not window

    def _rest(self, window: Window) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._is_urgent(window), _INTERVAL_SECONDS)
            seconds = (self._unseen - _UNSEEN_FRAMES) * _BACKOFF_SECONDS
            while seconds > 0 and self._unseen and not self._is_urgent(window):
                self._changed.wait(_BACKOFF_SECONDS)
                # While a cell runs no message is read, so the page's silence means nothing.
                seconds = 0 if self._cell_is_running.is_set() else seconds - _BACKOFF_SECONDS

    def _send_frame(self, window: Window) -> int:
        """Sends the window if it differs from the last one sent, and gives its version."""
        # The first update has the rows, the schema and the size of one version.
        with self._table.subscribe(rows=window.rows()) as subscription:
            update = next(subscription)
        rows, key = update.added.to_arrow(), self._table.key
        wanted = [n for at, n in enumerate(rows.column_names) if at in window.columns or n in key]
        first = update.table_rows - len(rows) if window.first == "end" else window.first
        buffers = [_to_ipc(rows.select(wanted))]
        frame = (buffers[0], rows.schema, first, update.table_rows)
        if frame != self._sent:
            if rows.schema != self._schema:
                buffers.append(_to_ipc(rows.slice(0, 0)))
            self._sent, self._schema = frame, rows.schema
            with self._changed:
                self._unseen += 1
            sizes = {"table_rows": update.table_rows, "first": first}
            self._send({"key": key, "version": str(update.version), **sizes}, buffers)
        return update.version


def _to_ipc(rows: pa.Table) -> bytes:
    columns = [_plain(column) for column in rows.columns]
    fields = [f.with_type(column.type) for f, column in zip(rows.schema, columns, strict=True)]
    plain = pa.table(columns, schema=pa.schema(fields))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, plain.schema) as writer:
        writer.write_table(plain)
    return bytes(sink.getvalue())


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Views, dictionaries and runs would bring along values from outside the window."""
    plain = _plain_type(column.type)
    if plain == column.type:
        return column
    if pa.types.is_dictionary(column.type) and not column.type.value_type.num_fields:
        return column.cast(plain)
    return pa.array(column.to_pylist(), plain)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return _plain_type(kind.value_type)
    if types.is_string_view(kind):
        return pa.string()
    if types.is_binary_view(kind):
        return pa.binary()
    if types.is_struct(kind):
        return pa.struct(field.with_type(_plain_type(field.type)) for field in kind)
    if types.is_map(kind):
        key, item = (f.with_type(_plain_type(f.type)) for f in (kind.key_field, kind.item_field))
        return pa.map_(key, item, kind.keys_sorted)
    if hasattr(kind, "value_field"):
        item = kind.value_field.with_type(_plain_type(kind.value_type))
        is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
        return pa.list_(item) if is_view or item != kind.value_field else kind
    return kind
