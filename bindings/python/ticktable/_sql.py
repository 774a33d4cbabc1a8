"""SQL, which the program `ticktable-server` runs. Its `answer` command describes the exchange."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from . import _native
from ._errors import InvalidData, Io, NotFound, from_code

_SERVER = "ticktable-server"


def _program() -> str:
    """The server of this environment, even one that is not activated, or else that on the PATH."""
    found = shutil.which(_SERVER, path=sysconfig.get_path("scripts")) or shutil.which(_SERVER)
    if found is None:
        raise NotFound(
            f"SQL needs the program {_SERVER}, which is not on the PATH; install it from the "
            "ticktable repository with `pip install ./server`"
        )
    return found


def _receive(replies: IO[bytes]) -> Any:
    line = replies.readline()
    if not line:
        raise Io(f"{_SERVER} ended without an answer")
    reply = json.loads(line)
    if "code" in reply:
        raise from_code(reply["code"], reply["message"], None)
    return reply


def sql(
    query: str, params: Sequence[Any] = (), *, store: str | os.PathLike[str] | None = None
) -> _native.Rows:
    """Run SQL on a store's tables, and return the rows of its last statement.

    `params` are the values of `$1`, `$2` and so on. A statement that gives no rows returns one,
    with the `rows` that it wrote and the `version` that it made. This needs the package
    `ticktable-server`, but no running server.
    """
    if not isinstance(query, str):
        raise InvalidData(f"the query must be a str, not {type(query).__name__}")
    if not isinstance(params, list | tuple):
        raise InvalidData(f"params must be a list or a tuple, not {type(params).__name__}")
    command = [_program(), "answer", *([] if store is None else [f"--store={os.fspath(store)}"])]
    pipe = subprocess.PIPE
    # In a group of its own, so that Ctrl-C reaches only this process, which then ends it tidily.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, process_group=0) as engine:
        assert engine.stdin and engine.stdout
        try:
            scratch = _receive(engine.stdout)["scratch"]
            if params:
                row = {f"${number}": value for number, value in enumerate(params, 1)}
                _native.create("parameters", [row], store=scratch)
            with suppress(BrokenPipeError):
                engine.stdin.write(json.dumps(query).encode() + b"\n")
                engine.stdin.flush()
            _receive(engine.stdout)
            return _native.open("result", store=scratch).snapshot()
        finally:
            # Closing its input would not do if this process had forked meanwhile.
            with suppress(BrokenPipeError), engine.stdin:
                engine.stdin.write(b"\n")
