"""DuckDB: an in-memory table with a primary key, inside this process."""

import duckdb
import pyarrow as pa

from ..ticks import Ticks, first_table, from_table, to_batch
from ..workload import Job
from . import Store, last_of_each


def load(job: Job, rows: int, batch_rows: int) -> Store:
    database = duckdb.connect(config={"threads": 1})
    database.register("first", first_table(rows))
    database.execute("CREATE TABLE ticks AS FROM first; ALTER TABLE ticks ADD PRIMARY KEY (id)")

    def upsert_one(row: tuple[float, ...]) -> None:
        database.execute("INSERT OR REPLACE INTO ticks VALUES (?, ?, ?, ?)", row)

    def upsert_many(batch: pa.RecordBatch) -> None:
        database.register("changes", batch)
        database.execute("INSERT OR REPLACE INTO ticks FROM changes")

    def read_all() -> Ticks:
        return from_table(pa.table(database.sql("FROM ticks")))

    if batch_rows == 1:
        return Store(lambda commit: commit.item(), upsert_one, read_all)
    return Store(lambda commit: to_batch(last_of_each(commit)), upsert_many, read_all)
