"""Single values that the native module leaves to Python, on their way in and out."""

import re
import sys
from array import array
from collections import deque
from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

from ._errors import InvalidData
from ._libraries import libraries_of

EPOCH = datetime(1970, 1, 1)
UTC_EPOCH = EPOCH.replace(tzinfo=UTC)

_MICROSECOND = timedelta(microseconds=1)
_NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_DECIMAL_DIGITS = 76
_TYPE_NAMES = {
    bool: "bool",
    int: "int64",
    float: "double",
    str: "string",
    bytes: "binary",
    date: "date32",
    time: "time64[us]",
    datetime: "timestamp[us]",
    timedelta: "duration[us]",
}


class Interval(NamedTuple):
    """A calendar interval: the value of an Arrow interval column."""

    months: int
    days: int
    nanoseconds: int


class Encoded(NamedTuple):
    """A value that no built-in type holds exactly, in the form that the native module reads."""

    kind: str
    number: object
    unit: str | int | None = None
    zone: str | None = None


def type_name(kind: type) -> str:
    """The Arrow type for a Python class."""
    np = libraries_of(kind).get("numpy")
    if np and issubclass(kind, np.generic) and np.dtype(kind).kind in "biuf":
        return str(np.dtype(kind))
    if kind not in _TYPE_NAMES:
        raise InvalidData(f'{kind.__name__} names no Arrow type: use a name such as "int64"')
    return _TYPE_NAMES[kind]


def simplify(value: Any) -> object:
    """The same value as a built-in type or an `Encoded`."""
    kind: type = type(value)
    libraries = libraries_of(kind)
    for library, convert in (("numpy", _numpy), ("pandas", _pandas), ("pyarrow", _pyarrow)):
        module = libraries.get(library)
        if module and (simple := convert(module, value)) is not NotImplemented:
            return simple
    match value:
        case Decimal():
            return _decimal(value)
        case datetime():
            return datetime.combine(value.date(), value.timetz())
        case date():
            return date.fromordinal(value.toordinal())
        case time(tzinfo=None):
            return Encoded("time", (datetime.combine(EPOCH, value) - EPOCH) // _MICROSECOND, "us")
        case time():
            raise InvalidData("a time of day cannot have a zone")
        case timedelta():
            micros = value // _MICROSECOND
            if micros.bit_length() > 63 and not value.microseconds:
                return Encoded("duration", micros // 10**6, "s")
            return Encoded("duration", micros, "us")
        # pyarrow's MonthDayNano has the same fields.
        case tuple() if getattr(value, "__match_args__", None) == Interval._fields:
            return Encoded("interval", tuple(value))
        case int():
            return int(value)
        case bytearray() | memoryview():
            return bytes(value)
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case tuple() | range() | deque() | array():
            return list(value)
    raise InvalidData(f"a value of type {type(value).__name__} cannot be stored")


def _decimal(value: Decimal) -> object:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return float("nan") if value.is_nan() else float(value)
    text = "".join(map(str, digits))
    if len(text) > _DECIMAL_DIGITS or abs(exponent) > _DECIMAL_DIGITS:
        short = text.rstrip("0")
        text, exponent = (short, exponent + len(text) - len(short)) if short else ("0", 0)
    return Encoded("decimal", "-" * sign + text, -exponent)


def _numpy(np: ModuleType, value: Any) -> object:
    if isinstance(value, np.ndarray):
        if value is np.ma.masked:
            return None
        if value.ndim == 0:
            return value[()]
        return list(value) if value.dtype.kind in "mMV" else value.tolist()
    if isinstance(value, np.datetime64 | np.timedelta64):
        if np.isnat(value):
            return None
        kind, unit = numpy_time_type(value.dtype)
        return Encoded(kind, int(value.astype(f"{value.dtype.kind}8[{unit}]").view("i8")), unit)
    if isinstance(value, np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if isinstance(value, np.floating):
        if float(value) != value and not np.isnan(value):
            raise InvalidData(f"{value!r} has more digits than a float64 holds")
        return float(value)
    return value.item() if isinstance(value, np.generic) else NotImplemented


def numpy_time_type(dtype: Any) -> tuple[str, str]:
    """The kind of value and the unit that hold a datetime64 or a timedelta64 exactly."""
    unit = sys.modules["numpy"].datetime_data(dtype)[0]
    if dtype.kind == "M" and unit in ("Y", "M", "W", "D"):
        return "date", "D"
    if unit in ("W", "D", "h", "m", "generic"):
        unit = "s"
    if unit not in _NANOS:
        raise InvalidData(f"no Arrow type holds {dtype}")
    return "timestamp" if dtype.kind == "M" else "duration", unit


def _pandas(pd: ModuleType, value: Any) -> object:
    if value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, pd.Timestamp):
        return Encoded("timestamp", int(value.asm8.view("i8")), value.unit, zone_name(value))
    if isinstance(value, pd.Timedelta):
        return Encoded("duration", int(value.asm8.view("i8")), value.unit)
    return NotImplemented


def _pyarrow(pa: ModuleType, value: Any) -> object:
    if isinstance(value, pa.Array | pa.ChunkedArray):
        return list(value)
    if not isinstance(value, pa.Scalar):
        return NotImplemented
    if not value.is_valid:
        return None
    if isinstance(value, pa.TimestampScalar):
        return Encoded("timestamp", value.value, value.type.unit, value.type.tz)
    if isinstance(value, pa.DurationScalar):
        return Encoded("duration", value.value, value.type.unit)
    if isinstance(value, pa.Time64Scalar):
        return Encoded("time", value.value, value.type.unit)
    return value.as_py()


def zone_name(moment: datetime) -> str | None:
    """What Arrow calls the zone of a datetime, or None if it is naive."""
    offset = moment.utcoffset()
    if offset is None:
        return None
    name = getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)
    if isinstance(name, str):
        return name
    minutes, rest = divmod(abs(offset), timedelta(minutes=1))
    if rest or not minutes or not isinstance(moment.tzinfo, timezone):
        return "UTC"
    return f"{'-' if offset.days < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}"


@cache
def zone_named(name: str) -> tzinfo:
    """The zone that Arrow calls `name`. An unknown one gives UTC, which keeps the instant."""
    import zoneinfo

    try:
        if offset := re.fullmatch(r"([+-])(\d\d):?(\d\d)?", name):
            size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
            return timezone(-size if offset[1] == "-" else size)
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


# A time that no installed type holds exactly comes out as its count, which writes back unchanged.


@cache
def _installed_pandas() -> Any:
    try:
        import pandas
    except ImportError:
        return None
    return pandas


def fine_timestamp_of(nanos: int, zone: str | None) -> object:
    pd = _installed_pandas()
    if pd is None or nanos == -(2**63):  # That count is pandas' NaT.
        return nanos
    return pd.Timestamp(nanos, tz=zone and zone_named(zone))


def date_of(days: int) -> date | int:
    ordinal = days + EPOCH.toordinal()
    return date.fromordinal(ordinal) if 1 <= ordinal <= date.max.toordinal() else days


def time_of(count: int, unit: str) -> time | int:
    micros, rest = divmod(count * _NANOS[unit], 1000)
    if rest or not 0 <= micros < 86_400 * 10**6:
        return count
    return (EPOCH + micros * _MICROSECOND).time()


def duration_of(count: int, unit: str) -> object:
    micros, rest = divmod(count * _NANOS[unit], 1000)
    if rest:
        pd = _installed_pandas()
        return count if pd is None or count == -(2**63) else pd.Timedelta(count)
    try:
        return micros * _MICROSECOND
    except OverflowError:
        return count
