"""Recognises the values of optional libraries, without importing any that the value did not.

`sys.modules` cannot tell: it also holds a library that another thread has only half imported.
"""

from functools import lru_cache
from importlib import import_module
from typing import Any

_OPTIONAL = {"numpy", "pandas", "polars", "pyarrow"}


@lru_cache(maxsize=256)
def libraries_of(kind: type) -> dict[str, Any]:
    """The optional libraries that define this class or its bases, by name."""
    packages = (str(base.__module__).partition(".")[0] for base in kind.__mro__)
    return {name: import_module(name) for name in packages if name in _OPTIONAL}


def is_a(value: object, library: str, name: str) -> bool:
    kind: type = type(value)
    module = libraries_of(kind).get(library)
    return module is not None and isinstance(value, getattr(module, name))
