"""Rows in the forms of other libraries, each imported on first use."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from ._errors import InvalidData
from ._native import Rows, Schema


def _library(name: str, method: str) -> Any:
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"{method} needs {name}: pip install {name}", name=name) from None


def schema(plain: Schema) -> object:
    try:
        import pyarrow
    except ImportError:
        return plain
    return pyarrow.schema(plain)


def to_arrow(rows: Rows, method: str = "to_arrow()") -> Any:
    return _library("pyarrow", method).RecordBatchReader.from_stream(rows).read_all()


def to_polars(rows: Rows) -> Any:
    return _library("polars", "to_polars()").DataFrame(rows)


def to_pandas(rows: Rows, zero_copy: bool) -> Any:
    pandas = _library("pandas", "to_pandas()")
    table = to_arrow(rows, "to_pandas()")
    # Metadata from pandas would describe the frame that a table was made from, not these rows.
    if zero_copy:
        return table.to_pandas(ignore_metadata=True, types_mapper=pandas.ArrowDtype)
    frame = table.to_pandas(ignore_metadata=True)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if _would_be_floats(column):
            masked = _masked(column)
            frame[name] = pandas.arrays.IntegerArray(masked.data, masked.mask, copy=True)
    return frame


def to_numpy(rows: Rows, column: str) -> Any:
    _library("numpy", "to_numpy()")
    table = to_arrow(rows, "to_numpy()")
    if column not in table.column_names:
        raise InvalidData(f'there is no column "{column}" among {table.column_names}')
    values = table.column(column)
    return _masked(values) if _would_be_floats(values) else values.to_numpy()


def _would_be_floats(column: Any) -> bool:
    """pyarrow turns integers with nulls into floats, which rounds a long id."""
    return bool(column.null_count and import_module("pyarrow").types.is_integer(column.type))


def _masked(column: Any) -> Any:
    values, missing = column.fill_null(0).to_numpy(), column.is_null().to_numpy()
    return import_module("numpy").ma.MaskedArray(values, missing)


def iterate(rows: Rows) -> Iterator[dict[str, Any]]:
    return map(rows.__getitem__, range(len(rows)))
