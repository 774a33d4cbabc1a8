"""The order book as DuckDB computes it from a feed."""

import duckdb


class ReferenceBook:
    def __init__(self, feed):
        self.database = duckdb.connect()
        self.database.execute(
            """
            CREATE TABLE events AS
            SELECT ordinality AS event, id, price, volume, action, direction AS side,
                   lead(ordinality) OVER (PARTITION BY id ORDER BY ordinality) AS superseded
            FROM read_csv($1, types = {price: DOUBLE, volume: DOUBLE}) WITH ORDINALITY
            """,
            [str(feed)],
        )
        [(self.events,)] = self.database.execute("SELECT count(*) FROM events").fetchall()

    def query(self, after_event, sql):
        """Runs a query on `book`, the live orders after so many events."""
        book = """
            SELECT id, price, volume, side FROM events
            WHERE event <= $1 AND coalesce(superseded > $1, true) AND action <> 'deleted'
        """
        return self.database.execute(f"WITH book AS ({book}) {sql}", [after_event]).fetchall()


def as_tuples(rows):
    return [tuple(row.values()) for row in rows.to_pylist()]
