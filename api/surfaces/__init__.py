"""Each surface gives its items as lines, cut so that a compatible addition changes none of them."""

from collections.abc import Callable, Iterable

from . import commands, config, python, rust, server, typescript

SURFACES: dict[str, Callable[[], Iterable[str]]] = {
    "rust": rust.items,
    "python": python.items,
    "node": typescript.node,
    "browser": typescript.browser,
    "commands": commands.items,
    "config": config.items,
    "http": server.routes,
    "system-tables": server.system_tables,
}
