"""The kernel's half of the widget.

Each message has an `id`, which names one watch or one edit of one page.

    watch   with a window: starts or moves a watch, which is answered with frames
    seen    the page has drawn the newest frame
    close   ends a watch
    edit    with cells: changes a row, and is answered with an error or with nothing

A kernel reads none of these while a cell runs. So until it has read one, it keeps frames of both
ends of the table in the widget's state, and a page draws those.
"""

from contextlib import suppress
from decimal import Decimal
from typing import Any

import anywidget
import pyarrow as pa
import traitlets

from ._errors import Conflict, Error, InvalidData, NotFound
from ._native import Table
from ._widget_watch import Send, Watch, Window, cell_is_running

# A page that is closed or reloaded says nothing, so the oldest watches make way.
_MOST_WATCHES = 16
_OPENING_ROWS = 200
_OPENING_COLUMNS = 24
_CHART_ROWS = 1000
_EDIT_TRIES = 10_000
_READERS: dict[str, Any] = {"bigint": int, "number": float, "bytes": bytes, "plain": lambda v: v}


class TableView(anywidget.AnyWidget):
    name = traitlets.Unicode().tag(sync=True)
    chart = traitlets.Unicode(allow_none=True).tag(sync=True)
    height = traitlets.Int().tag(sync=True)
    editable = traitlets.Bool().tag(sync=True)
    _head = traitlets.Any().tag(sync=True)
    _tail = traitlets.Any().tag(sync=True)

    def __init__(
        self, table: Table, script: str, chart: str | None, height: int, editable: bool
    ) -> None:
        self._esm = script
        self._table = table
        self._watches: dict[str, Watch] = {}
        self._openings: list[Watch] = []
        self._is_heard = False
        # A page can change the traits, so they do not decide.
        self._may_edit = editable
        super().__init__(name=table.name, chart=chart, height=height, editable=editable)
        self.on_msg(self._receive)
        if cell_is_running().is_set():
            names = table.schema.names
            columns = [
                at for at, name in enumerate(names) if at < _OPENING_COLUMNS or name == chart
            ]
            tail = Window("end", _CHART_ROWS if chart and not table.key else _OPENING_ROWS, columns)
            self._openings = [
                Watch(table, Window(0, _OPENING_ROWS, columns), self._keeper("_head")),
                Watch(table, tail, self._keeper("_tail")),
            ]

    def close(self) -> None:
        self._end_openings()
        while self._watches:
            self._watches.popitem()[1].close()
        super().close()

    def __repr__(self) -> str:
        return f"<live view of ticktable.Table {self.name!r}>"

    def _keeper(self, trait: str) -> Send:
        kept: list[bytes] = []

        def keep(reply: dict[str, Any], buffers: list[bytes]) -> None:
            # The second buffer is the schema, which comes only when it changes.
            kept[:] = buffers + kept[len(buffers) :] if buffers else []
            if not self._is_heard:
                setattr(self, trait, {"reply": reply, "buffers": [*kept]})

        return keep

    def _end_openings(self) -> None:
        self._is_heard = True
        while self._openings:
            self._openings.pop().close()
            self._head = self._tail = None

    def _receive(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        self._end_openings()
        name = message["id"]

        def reply(content: dict[str, Any], buffers: list[bytes]) -> None:
            self.send({"id": name, **content}, buffers)

        watch = self._watches.pop(name, None)
        match message["kind"]:
            case "watch" if watch:
                watch.move(Window(**message["window"]))
            case "watch":
                watch = Watch(self._table, Window(**message["window"]), reply)
            case "seen" if watch:
                watch.seen()
            case "close" if watch:
                watch.close()
                return
            case "edit":
                try:
                    self._edit(message["cells"])
                    reply({}, [])
                except Error as error:
                    reply({"error": str(error)}, [])
        if watch:
            self._watches[name] = watch
        if len(self._watches) > _MOST_WATCHES:
            self._watches.pop(next(iter(self._watches))).close("Run the cell again to resume.")

    def _edit(self, cells: list[list[Any]]) -> None:
        if not self._may_edit:
            raise InvalidData("this view is not editable")
        table = self._table
        row = {name: _READERS[kind](value) for name, kind, value in cells}
        for field in table.schema:
            if pa.types.is_decimal(field.type) and isinstance(row.get(field.name), str):
                row[field.name] = Decimal(row[field.name])
        key = tuple(row.get(name) for name in table.key)
        # An upsert would bring back a row that is deleted after the look.
        for _ in range(_EDIT_TRIES):
            with suppress(Conflict):
                version = table.version
                if (key if len(key) > 1 else key[0]) not in table:
                    raise NotFound("this row has been deleted")
                with table.transaction(if_version=version) as transaction:
                    transaction.upsert(row)
                return
        raise Conflict("the table changes too fast to be edited from here")
