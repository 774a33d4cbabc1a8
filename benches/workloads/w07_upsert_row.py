"""Upsert one random row of 1M."""

from ..upsert import against_lmdb

WORKLOAD = against_lmdb("7", "Upsert one row of 1M", batch_rows=1, commits=900_000, factor=2)
