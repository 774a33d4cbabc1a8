"""The Python package, as it is when imported."""

import inspect
from collections.abc import Iterator
from inspect import Parameter, Signature
from typing import Any

import ticktable as tt

from .built import fields, sample_table

# Python gives classes these unasked, and adds to them from one version to the next.
_UNASKED = {"__new__", "__getnewargs__", "__replace__", "__annotate_func__"}
# A native class with `__eq__` gets these too, though it has no order.
_UNASKED |= {"__lt__", "__le__", "__gt__", "__ge__"}


def items() -> Iterator[str]:
    for name, member in vars(tt).items():
        if name == "__version__" or not name.startswith("_"):
            yield from _member(name, member)
    with sample_table() as table:
        yield from fields(table.settings(), "Table.settings()")
        yield from fields(table.stats(), "Table.stats()")


def _member(path: str, member: Any) -> Iterator[str]:
    if inspect.isclass(member):
        yield from (f"{path} is a {base.__name__}" for base in member.__mro__[1:])
        yield from (f"{path}[{at}] is {it}" for at, it in enumerate(getattr(member, "_fields", ())))
        for name, inner in vars(member).items():
            if not name.startswith("_"):
                yield from _member(f"{path}.{name}", inner)
            elif name.endswith("__") and inspect.isroutine(inner) and name not in _UNASKED:
                yield f"{path}.{name}"
    elif callable(member):
        yield from (f"{path}{form}" for form in _forms(inspect.signature(member)))
    else:
        yield path


def _forms(signature: Signature) -> Iterator[Signature]:
    """The shortest call, and then the shortest that gives each optional argument."""
    given = signature.parameters.values()
    parameters = [it.replace(annotation=Parameter.empty) for it in given if it.name != "self"]
    positional = [it for it in parameters if it.kind < Parameter.KEYWORD_ONLY]
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    required = [it for it in parameters if it.default is it.empty and it.kind not in variadic]
    yield Signature(required)
    for last in parameters:
        before = positional[: positional.index(last)] if last in positional else []
        yield Signature([it for it in parameters if it in (*required, *before, last)])
