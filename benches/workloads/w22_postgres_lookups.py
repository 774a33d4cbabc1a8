"""Look rows up by key over the Postgres protocol, with pgbench."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from typing import Any

import numpy as np

import ticktable as tt

from ..network import start
from ..process import TARGET, check
from ..ticks import SCHEMA, first_batches
from ..workload import Figures, Job, Target, Workload, speedup

ROWS = 1_000_000
MODES = ("simple", "prepared")
DEBIAN = "/usr/lib/postgresql/15/bin"
LOOKUP = "\\set key random(0, :rows - 1)\nSELECT id, ts, price, size FROM ticks WHERE id = :key"
# pgbench stops with an error at a missing row, or at the division.
CHECKED = f"{LOOKUP} \\gset\n\\set right 1 / case when :size = :key then 1 else 0 end"


def program(name: str) -> str:
    found = shutil.which(name, path=DEBIAN) or shutil.which(name)
    check(found, f"there is no {name}; install PostgreSQL 15")
    return str(found)


def pgbench(url: str, mode: str, script: str, job: Job, *flags: str) -> None:
    command = [program("pgbench"), "-n", "-M", mode, "-D", f"rows={job.scaled(ROWS)}", "-f", "-"]
    command += [*flags, url]
    outcome = subprocess.run(command, input=f"{script}\n", text=True, capture_output=True)
    check(outcome.returncode == 0, f"pgbench failed: {outcome.stderr}")


def sample(url: str, job: Job) -> dict[str, Figures]:
    figures = {}
    for mode in MODES:
        pgbench(url, mode, CHECKED, job, "-t", str(job.scaled(2000)))
        seconds = "1" if job.quick else "4"
        pgbench(url, mode, LOOKUP, job, "-T", seconds, "-l", f"--log-prefix={job.directory / mode}")
        (log,) = job.directory.glob(f"{mode}.*")
        figures[mode] = Figures.of(np.loadtxt(log, usecols=2) * 1000, rows=1)
    return figures


def from_ticktable(job: Job) -> dict[str, Figures]:
    store = job.directory / "store"
    table = tt.create("ticks", SCHEMA, key="id", store=store)
    for batch in first_batches(job.scaled(ROWS)):
        table.append(batch)
    flags = ["--port", "0", "--pg-port", "0", "--anonymous"]
    server = start(TARGET / "release" / "ticktable-server", "serve", "--store", store, *flags)
    assert server.process.stdout
    return sample(server.process.stdout.readline().strip(), job)


def from_postgres(job: Job) -> dict[str, Figures]:
    options: dict[str, Any] = {"cwd": job.directory, "stdout": subprocess.DEVNULL}
    if os.geteuid() == 0:
        # PostgreSQL refuses to run as root.
        nobody = pwd.getpwnam("nobody")
        os.chown(job.directory, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    create = [program("initdb"), "--no-sync", "--no-locale", "-A", "trust", "-U", "bench", "data"]
    subprocess.run(create, check=True, **options)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = ["shared_buffers=512MB", "fsync=off", "autovacuum=off", "log_min_messages=panic"]
    command = [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    url = f"postgresql://bench@127.0.0.1:{port}/postgres"
    with subprocess.Popen([*command, *(f"--{it}" for it in settings)], **options) as server:
        try:
            while subprocess.run([program("pg_isready"), "-q", "-d", url]).returncode:
                check(server.poll() is None, "PostgreSQL did not start")
                time.sleep(0.05)
            fill = f"""
                CREATE TABLE ticks AS
                SELECT id, 0::int8 AS ts, id / 4::float8 AS price, id AS size
                FROM generate_series(0::int8, {job.scaled(ROWS) - 1}) AS id;
                ALTER TABLE ticks ADD PRIMARY KEY (id);
                VACUUM (FREEZE, ANALYZE) ticks;
                CREATE EXTENSION pg_prewarm;
                SELECT pg_prewarm('ticks'), pg_prewarm('ticks_pkey');
                CHECKPOINT;
            """
            psql = [program("psql"), "-X", "-v", "ON_ERROR_STOP=1", url]
            subprocess.run(psql, input=fill, text=True, check=True, stdout=subprocess.DEVNULL)
            return sample(url, job)
        finally:
            # Killed, it would leave its shared memory behind.
            server.send_signal(signal.SIGQUIT)


WORKLOAD = Workload(
    "22",
    "Lookups by key over the Postgres protocol",
    {"ticktable": from_ticktable, "PostgreSQL": from_postgres},
    [
        Target(
            f"{mode}: rate ÷ PostgreSQL's",
            speedup(f"ticktable, {mode}", f"PostgreSQL, {mode}"),
            at_least=0.5,
        )
        for mode in MODES
    ],
    setup="One pgbench client selects a random row of 1M by its key, over loopback TCP, with the "
    "simple protocol and with a prepared statement. Times are whole round trips, from pgbench's "
    "log. PostgreSQL 15 has the table and its primary key in its shared buffers.",
)
