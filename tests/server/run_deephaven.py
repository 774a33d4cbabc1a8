"""Runs a real Deephaven server on loopback, on its fastest cycle, until standard input closes.

Its argument is a directory for its files. Its port is the one line that it prints.
"""

import os
import sys

from deephaven_server import Server

directory = sys.argv[1]
announcement = os.fdopen(os.dup(1), "w")
log = os.open(os.path.join(directory, "deephaven.log"), os.O_WRONLY | os.O_CREAT)
os.dup2(log, 1)
os.dup2(log, 2)

properties = {
    "AuthHandlers": "io.deephaven.auth.AnonymousAuthenticationHandler",
    "PeriodicUpdateGraph.targetCycleDurationMillis": 1,
    "barrage.minUpdateInterval": 1,
    "deephaven.cacheDir": os.path.join(directory, "cache"),
    "deephaven.dataDir": os.path.join(directory, "data"),
}
options = ["-Xmx4g", *(f"-D{name}={value}" for name, value in properties.items())]
server = Server(host="127.0.0.1", port=0, jvm_args=options)
server.start()
print(server.port, file=announcement, flush=True)
sys.stdin.read()
os._exit(0)
