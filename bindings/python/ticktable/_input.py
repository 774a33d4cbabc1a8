"""Reduces numpy and pandas data to what the native module reads. Neither is imported here."""

import sys
from array import array as Array
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from ._errors import InvalidData
from ._libraries import is_a, libraries_of
from ._values import Interval, numpy_time_type


class Flat(NamedTuple):
    """A column of fixed-width values: its Arrow type, its bytes, and a byte for each null."""

    type: str
    values: Any
    missing: Any


def _is_pandas_column(value: Any) -> bool:
    kind: type = type(value)
    pd = libraries_of(kind).get("pandas")
    return pd is not None and isinstance(
        value, (pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
    )


def _is_pandas_row(value: Any) -> bool:
    return is_a(value, "pandas", "Series") and value.index.inferred_type == "string"


def _is_arrow(value: object) -> bool:
    return hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__")


def is_array(value: Any) -> bool:
    if is_a(value, "numpy", "ndarray"):
        return bool(value.ndim)
    return isinstance(value, range | deque | Array) or _is_arrow(value) or _is_pandas_column(value)


def as_dict(value: Any) -> dict[Any, Any] | None:
    """A mapping, a named tuple, a dataclass or a row of a pandas frame as a dict."""
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if _is_pandas_row(value):
        if value.index.has_duplicates:
            raise InvalidData("a column appears twice in the row")
        return dict(zip(value.index, _pandas_items(value), strict=True))
    is_row = hasattr(value, "_asdict") and not isinstance(value, Interval)
    return value._asdict() if is_row else None


def present(values: Any) -> Iterator[object]:
    """The items that are not null. An Arrow scalar comes as the Python value in it."""
    items = (item.as_py() if hasattr(item, "as_py") else item for item in values)
    return (item for item in items if item is not None)


def form_of_keys(keys: Any) -> Literal["key", "keys", "column", "data"]:
    """Tell apart what `delete` takes."""
    if isinstance(keys, str | bytes | bytearray | memoryview):
        return "key"
    if isinstance(keys, Mapping):
        return "data"
    if is_a(keys, "numpy", "ndarray"):
        return "data" if keys.dtype.names else "column"
    is_column = is_a(keys, "pyarrow", "Array") or is_a(keys, "pyarrow", "ChunkedArray")
    if is_column or is_a(keys, "polars", "Series") or _is_pandas_column(keys):
        return "column"
    if _is_arrow(keys):
        return "data"
    return "keys" if isinstance(keys, Iterable) else "key"


def frame_columns(data: Any) -> dict[str, Any] | None:
    """The columns of a structured array, or of a pandas frame with its named index, or its row."""
    if is_a(data, "numpy", "ndarray") and data.dtype.names:
        return {name: data[name] for name in data.dtype.names}
    if not is_a(data, "pandas", "DataFrame"):
        if is_a(data, "polars", "LazyFrame"):
            raise InvalidData("a LazyFrame holds no rows yet: call collect() on it")
        row = as_dict(data) if _is_pandas_row(data) else None
        return row and {name: [value] for name, value in row.items()}
    levels = [
        (name, data.index.get_level_values(level))
        for level, name in enumerate(data.index.names)
        if name is not None
    ]
    columns: dict[str, Any] = {}
    for label, values in (*levels, *data.items()):
        known = columns.setdefault(str(label), values)
        # `set_index(..., drop=False)` leaves the same column in both places.
        repeats_index = is_a(known, "pandas", "Index") and known.array.equals(values.array)
        if known is not values and not repeats_index:
            raise InvalidData(f'column "{label}" appears twice in the data frame')
    return columns


def columns_and_rows(data: Any) -> tuple[dict[Any, Any], list[Any] | None]:
    """Plain data as columns, to infer a schema from, and as rows if it came as rows."""
    if isinstance(data, Mapping):
        if all(isinstance(item, list | tuple) or is_array(item) for item in data.values()):
            return dict(data), None
        data = [data]
    elif as_dict(data) is not None:
        data = [data]
    if not isinstance(data, Iterable) or isinstance(data, str | bytes):
        raise InvalidData(f"expected a schema or data, not {type(data).__name__}")
    rows = []
    for item in data:
        if (row := as_dict(item)) is None:
            raise InvalidData(f"a row must be a dict, not {type(item).__name__}")
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}, rows


def column(values: Any) -> object:
    """A column as a list, a `Flat` or an Arrow object."""
    if isinstance(values, list):
        return values
    if is_a(values, "numpy", "ndarray"):
        return _numpy_column(values, getattr(values, "mask", None))
    if _is_pandas_column(values):
        return _pandas_column(values)
    return values if _is_arrow(values) else list(values)


def _numpy_column(array: Any, missing: Any) -> object:
    np = sys.modules["numpy"]
    kind = array.dtype.kind
    if array.ndim > 1 or kind not in "biufmM" or array.dtype.itemsize > 8:
        return list(array) if array.ndim > 1 or kind == "V" else array.tolist()
    array = np.asarray(array)
    name = array.dtype.name
    if kind in "mM":
        missing = np.isnat(array) if missing is None else np.isnat(array) | missing
        name, unit = numpy_time_type(array.dtype)
        array = array.astype(f"{kind}8[{unit}]", copy=False).view("i8")
        if name != "date":
            name = f"{name}[{unit}]"
        elif np.any((array.astype("i4") != array) & ~missing):
            raise InvalidData("a date is out of range")
        else:
            name, array = "date32", array.astype("i4")
    values = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).view("u1")
    has_nulls = missing is not None and missing.any()
    return Flat(name, values, np.ascontiguousarray(missing).view("u1") if has_nulls else None)


def _pandas_column(values: Any) -> object:
    np, pd = sys.modules["numpy"], sys.modules["pandas"]
    if isinstance(values, pd.MultiIndex):
        return list(values)
    if isinstance(values.dtype, np.dtype):
        if values.dtype.kind != "O":
            array = values.to_numpy()
            return _numpy_column(array, np.isnan(array) if array.dtype.kind == "f" else None)
    elif find_spec("pyarrow"):
        import pyarrow

        try:
            array = pyarrow.array(values, from_pandas=True)
        except (pyarrow.ArrowException, TypeError) as error:
            raise InvalidData(str(error)) from error
        if not isinstance(values.dtype, pd.CategoricalDtype):
            return array
        # pandas sizes its codes for the categories so far, and a table will see more.
        return array.cast(pyarrow.dictionary("int32", array.type.value_type, array.type.ordered))
    return _pandas_items(values)


def _pandas_items(values: Any) -> list[object]:
    missing = sys.modules["pandas"].isna(values)
    return [None if gone else item for item, gone in zip(values, missing, strict=True)]
