"""The exceptions. Where a built-in exception means the same, they derive from it too."""


class Error(Exception):
    """The base of every ticktable error. A write that raises one has committed nothing."""


class NotFound(Error, LookupError):
    """There is no such table, tag or kept version."""


class AlreadyExists(Error):
    """A table of that name exists."""


class InvalidData(Error, ValueError):
    """The data or an argument is refused."""


class Conflict(Error):
    """The table is no longer at the version that a transaction requires."""


class Lagged(Error):
    """A subscriber fell behind the changes that the table remembers."""


class OutOfSpace(Error):
    """The file system, `max_bytes` or one of the table's limits is exhausted."""


class Dropped(Error):
    """The table was dropped."""


class Corrupt(Error):
    """The file is not a table that this release can read."""


class Timeout(Error, TimeoutError):
    """A write did not get its turn within `write_timeout`, or views did not meet in time."""


class Stale(Error):
    """A live view has stopped following its sources. The message says why."""


class Io(Error, OSError):
    """The operating system refused a call."""


class Closed(Error, ValueError):
    """The table handle, snapshot, subscription or transaction was closed."""


_CLASSES = {kind.__name__: kind for kind in Error.__subclasses__()} | {"Error": Error}
for _kind in _CLASSES.values():
    _kind.__module__ = "ticktable"


def from_code(code: str, message: str, errno: int | None) -> Error:
    """The exception for an error of the core."""
    return _CLASSES.get(code, Error)(message) if errno is None else Io(errno, message)
