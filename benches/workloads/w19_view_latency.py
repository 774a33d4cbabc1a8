"""Commit one row, until a grouped and joined view shows it in another process."""

import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

import ticktable as tt

from ..network import Server, start_deephaven, start_ticktable
from ..process import TARGET, check, start_partner
from ..ticks import SCHEMA
from ..workload import Figures, Job, Target, Workload, ratio

ROWS = 2400
INSTRUMENTS = 1000
SECTORS = 10
# Longer than either server needs for a row, and out of step with Deephaven's cycle.
PAUSE_SECONDS = 0.0023
PATIENCE_SECONDS = 120

SECTOR_TOTALS = """
SELECT sector, count(*) AS trades, sum(price * size) AS turnover, max(ts) AS ts
FROM ticks JOIN instruments USING (id) GROUP BY sector
"""
IN_DEEPHAVEN = f"""
import threading, time
from deephaven import DynamicTableWriter, agg, dtypes, empty_table
writer = DynamicTableWriter(
    {{"id": dtypes.int64, "ts": dtypes.int64, "price": dtypes.double, "size": dtypes.int64}}
)
instruments = empty_table({INSTRUMENTS}).update(["id = ii", "sector = ii % {SECTORS}"])
totals = (
    writer.table.natural_join(instruments, on="id")
    .update_view("turnover = price * size")
    .agg_by([agg.count_("trades"), agg.sum_("turnover"), agg.max_("ts")], by="sector")
)
def write(rows):
    for row in range(rows):
        writer.write_row(row % {INSTRUMENTS}, time.monotonic_ns(), 2.5, 3)
        time.sleep({PAUSE_SECONDS})
"""
TPCH = {
    "Q1": """
    SELECT l_returnflag, l_linestatus, sum(l_quantity) AS sum_qty,
           sum(l_extendedprice) AS sum_base_price,
           sum(l_extendedprice * (1 - l_discount)) AS sum_disc_price,
           sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS sum_charge,
           avg(l_quantity) AS avg_qty, avg(l_extendedprice) AS avg_price,
           avg(l_discount) AS avg_disc, count(*) AS count_order
    FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
    GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus
    """,
    "Q3": """
    SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate,
           o_shippriority
    FROM customer, orders, lineitem
    WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
      AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
    GROUP BY l_orderkey, o_orderdate, o_shippriority ORDER BY revenue DESC, o_orderdate LIMIT 10
    """,
}
EXACT_SUM = {"Q1": "sum_charge", "Q3": "revenue"}


class Watch:
    """Takes in the changed rows of the view, and times each from its newest stamp."""

    def __init__(self, job: Job) -> None:
        self.rows, self.done = job.scaled(ROWS), threading.Event()
        self.samples_ns: list[int] = []
        self.sectors: dict[int, dict[str, Any]] = {}

    def see(self, rows: Iterable[dict[str, Any]]) -> None:
        now = time.monotonic_ns()
        for row in rows:
            self.samples_ns.append(now - row["ts"])
            self.sectors[row["sector"]] = row
        if sum(row["trades"] for row in self.sectors.values()) >= self.rows:
            self.done.set()

    def figures(self) -> Figures:
        check(self.done.wait(PATIENCE_SECONDS), "rows are missing")
        totals = [(row["trades"], row["turnover"]) for row in self.sectors.values()]
        each = self.rows // SECTORS
        check(totals == [(each, each * 7.5)] * SECTORS, "the totals are wrong")
        return Figures.of(self.samples_ns)


def run_sql(statement: str, job: Job) -> None:
    program = TARGET / "release" / "ticktable-server"
    subprocess.run([program, "sql", "--store", job.directory, statement], check=True)


def create_view(name: str, query: str, job: Job) -> tt.Table:
    run_sql(f"CREATE MATERIALIZED VIEW {name} AS {query}", job)
    return tt.open(name, store=job.directory)


def serve_totals(job: Job) -> tuple[Server, tt.Table]:
    ids = range(INSTRUMENTS)
    instruments = {"id": list(ids), "sector": [id % SECTORS for id in ids]}
    tt.create("instruments", instruments, key="id", store=job.directory)
    tt.create("ticks", SCHEMA, store=job.directory)
    return start_ticktable(job), create_view("totals", SECTOR_TOTALS, job)


def write(ready: Callable[[], None], job: Job) -> None:
    table = tt.open("ticks", store=job.directory)
    ready()
    for row in range(job.scaled(ROWS)):
        time.sleep(PAUSE_SECONDS)
        table.append({"id": row % INSTRUMENTS, "ts": time.monotonic_ns(), "price": 2.5, "size": 3})


def from_shared_memory(job: Job) -> Figures:
    _, view = serve_totals(job)
    watch, updates = Watch(job), view.subscribe()
    start_partner(write, job)
    while not watch.done.is_set() and (update := updates.poll(PATIENCE_SECONDS)):
        watch.see(update.modified.to_pylist() + update.added.to_pylist())
    return watch.figures()


def listen(session: Any, start_writing: Callable[[], None], job: Job) -> Figures:
    import pydeephaven

    watch = Watch(job)

    def on_update(update: Any) -> None:
        for part in update.modified(), update.added():
            rows = zip(*(column.to_pylist() for column in part.values()), strict=True)
            watch.see([dict(zip(part, row, strict=True)) for row in rows])

    listener = pydeephaven.listen(session.open_table("totals"), on_update)
    listener.start()
    start_writing()
    figures = watch.figures()
    listener.stop()
    return figures


def over_barrage(job: Job) -> Figures:
    server, _ = serve_totals(job)
    return listen(server.session(), lambda: start_partner(write, job), job)


def from_deephaven(job: Job) -> Figures:
    server = start_deephaven(job)
    session = server.session()
    session.run_script(IN_DEEPHAVEN)
    script = f"threading.Thread(target=write, args=({job.scaled(ROWS)},)).start()"
    return listen(session, lambda: session.run_script(script), job)


def on_tpch(job: Job) -> dict[str, Figures]:
    """Both contenders, since they share the data, and DuckDB's answers check the views."""
    import duckdb

    scale = "0.01" if job.quick else "1"
    subprocess.run([TARGET / "release" / "tpch", "load", job.directory, scale], check=True)
    database = duckdb.connect()
    for name in "customer", "orders", "lineitem":
        with tt.open(name, store=job.directory).snapshot() as snapshot:
            database.from_arrow(snapshot.to_arrow()).create(name)
    # A line of the order that leads Q3, so that each change to it changes both answers.
    [(order, line)] = database.sql(
        f"""SELECT l_orderkey, min(l_linenumber) FROM lineitem WHERE l_shipdate > DATE '1995-03-15'
            AND l_orderkey = (SELECT l_orderkey FROM ({TPCH["Q3"]}) LIMIT 1) GROUP BY ALL"""
    ).fetchall()
    lineitem = tt.open("lineitem", store=job.directory)
    key, price = {"l_orderkey": order, "l_linenumber": line}, Decimal(200_000)
    update = "UPDATE lineitem SET l_extendedprice = ? WHERE l_orderkey = ? AND l_linenumber = ?"

    start_ticktable(job)
    figures = {}
    for name, query in TPCH.items():
        view, samples_ns = create_view(name.lower(), query, job), []
        with view.subscribe(since=view.version) as updates:
            for _ in range(job.scaled(ROWS) // 2):
                time.sleep(PAUSE_SECONDS)
                price += 1
                started = time.monotonic_ns()
                lineitem.upsert(key | {"l_extendedprice": price})
                change = updates.poll(PATIENCE_SECONDS)
                rows = change and change.modified.to_pylist() + change.added.to_pylist()
                samples_ns.append(time.monotonic_ns() - started)
                check(rows, "the view did not change")
        figures[f"ticktable {name}"] = Figures.of(samples_ns)

        database.execute(update, [price, order, line])
        samples_ns = []
        for _ in range(job.scaled(15)):
            started = time.monotonic_ns()
            answer = database.sql(query).to_arrow_table()
            samples_ns.append(time.monotonic_ns() - started)
        figures[f"DuckDB {name}"] = Figures.of(samples_ns)
        ours = [row[EXACT_SUM[name]] for row in view.snapshot().to_pylist()]
        check(ours == answer[EXACT_SUM[name]].to_pylist(), f"the answers to {name} differ")
        run_sql(f"DROP MATERIALIZED VIEW {view.name}", job)
    return figures


WORKLOAD = Workload(
    "19",
    "One commit until a grouped, joined view shows it",
    {
        "ticktable": from_shared_memory,
        "ticktable over Barrage": over_barrage,
        "Deephaven": from_deephaven,
        "TPC-H": on_tpch,
    },
    [
        Target("p50 ÷ Deephaven's", ratio("p50", "ticktable", "Deephaven"), at_most=0.25),
        Target(
            "p50 over Barrage ÷ Deephaven's", ratio("p50", "ticktable over Barrage", "Deephaven")
        ),
        *(
            Target(
                f"{name}: DuckDB's p50 ÷ ours",
                ratio("p50", f"TPC-H, DuckDB {name}", f"TPC-H, ticktable {name}"),
                at_least=100,
            )
            for name in TPCH
        ),
    ],
    setup="A Python writer stamps and appends a row every 2.3 ms. The view joins it with 1,000 "
    "instruments, and keeps a count, a sum and the newest stamp for each of 10 sectors. A Python "
    "process reads the changed row: from shared memory, or else in a callback of "
    "`pydeephaven-ticking`. Deephaven is set up as in workload 16, with `natural_join` and "
    "`agg_by`. On TPC-H at scale 1, a Python process changes the price of one line, and reads the "
    "changed row of the view that the server keeps. DuckDB has the tables in its own memory and "
    "every core, and only its query is timed.",
)
