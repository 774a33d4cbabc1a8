"""Prints its replica of the table `quotes` after each update, as a line of JSON."""

import json

import ticktable as tt

replica = {}
for update in tt.open("quotes").subscribe():
    if update.is_snapshot:
        replica.clear()
    for row in update.added.to_pylist() + update.modified.to_pylist():
        replica[row["symbol"]] = row
    rows = [replica[symbol] for symbol in sorted(replica)]
    print(json.dumps([update.version, update.is_snapshot, rows]), flush=True)
