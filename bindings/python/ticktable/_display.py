"""Tables and rows as text and as HTML. Only the first rows are read."""

from html import escape

from ._errors import Error
from ._native import Rows, Snapshot, Table

_ROWS = 10
_COLUMNS = 20
_CELL_CHARACTERS = 40

# The names, the types, and then the rows.
_Grid = list[list[str]]


def table_text(table: Table) -> str:
    return _text(*_table(table))


def table_html(table: Table) -> str:
    return _html(*_table(table))


def rows_text(rows: Rows) -> str:
    return _text(*_rows(rows))


def rows_html(rows: Rows) -> str:
    return _html(*_rows(rows))


def _table(table: Table) -> tuple[str, _Grid]:
    title = f"ticktable.Table {table.name!r}"
    try:
        with table.snapshot() as snapshot:
            key = f", key {', '.join(map(_cell, table.key))}" if table.key else ""
            return f"{title}: version {snapshot.version}, {_size(snapshot)}{key}", _grid(snapshot)
    except Error as error:
        return f"{title}: {error}", []


def _rows(rows: Rows) -> tuple[str, _Grid]:
    if not isinstance(rows, Snapshot):
        return f"ticktable.Rows: {_size(rows)}", _grid(rows)
    title = f"ticktable.Snapshot: version {rows.version}"
    return (f"{title}, closed", []) if rows.closed else (f"{title}, {_size(rows)}", _grid(rows))


def _size(rows: Rows) -> str:
    return "1 row" if len(rows) == 1 else f"{len(rows):,} rows"


def _grid(rows: Rows) -> _Grid:
    schema = rows._plain_schema
    names = schema.names[:_COLUMNS]
    values = ([rows.value(row, name) for name in names] for row in range(min(len(rows), _ROWS)))
    grid = [list(map(_cell, line)) for line in (names, schema.types[:_COLUMNS], *values)]
    if len(rows) > _ROWS:
        grid.append(["…"] * len(names))
    return [[*line, "…"] for line in grid] if len(schema) > _COLUMNS else grid


def _cell(value: object) -> str:
    text = "null" if value is None else str(value)
    if len(text) > _CELL_CHARACTERS:
        text = text[: _CELL_CHARACTERS - 1] + "…"
    # Control characters in the data must not reach a terminal.
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _text(title: str, grid: _Grid) -> str:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in grid)
    return "\n".join([f"<{title}>", *lines])


def _html(title: str, grid: _Grid) -> str:
    def section(lines: _Grid, tag: str) -> str:
        cells = ("".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line) for line in lines)
        return "".join(f"<tr>{line}</tr>" for line in cells)

    # The classes keep a notebook from typesetting text between dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>'
        f"<thead>{section(grid[:2], 'th')}</thead><tbody>{section(grid[2:], 'td')}</tbody></table>"
    )
