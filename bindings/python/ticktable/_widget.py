"""`Table.view`: a live grid and chart in a notebook."""

from pathlib import Path
from typing import Any

from ._errors import Error, InvalidData
from ._native import Table

_SCRIPT = Path(__file__).parent / "_static" / "widget.js"
_LEAST_HEIGHT = 160


def view(
    table: Table, *, chart: str | None = None, height: int = 420, editable: bool = False
) -> Any:
    """The widget. Its libraries are optional, and are imported only here."""
    try:
        from pyarrow import types

        from ._widget_model import TableView
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"view() needs {error.name}: pip install 'ticktable[notebook]'", name=error.name
        ) from error
    if not _SCRIPT.exists():
        raise Error("this build has no widget: install Node.js, and then ticktable again")

    if not isinstance(height, int) or height < _LEAST_HEIGHT:
        raise InvalidData(f"height is a number of pixels, at least {_LEAST_HEIGHT}")
    if editable and (table.read_only or not table.key):
        raise InvalidData("only a table that has a key and is open for writing can be editable")
    numeric = types.is_integer, types.is_floating, types.is_decimal, types.is_duration
    columns = [field.name for field in table.schema if any(test(field.type) for test in numeric)]
    if chart is not None and chart not in columns:
        raise InvalidData(f"cannot chart {chart!r}: the numeric columns are {columns}")
    return TableView(table, _SCRIPT.read_text("utf-8"), chart, height, editable)
