"""Upsert 1,000 random rows of 1M in each commit."""

from ..upsert import against_lmdb

WORKLOAD = against_lmdb("8", "Upsert 1,000 rows of 1M", batch_rows=1000, commits=1500, factor=12)
