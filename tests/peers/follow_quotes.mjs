// Prints its replica of the table `quotes` after each update, as a line of JSON.
import { open } from "ticktable";

const replica = new Map();
for await (const update of open("quotes").subscribe()) {
  if (update.isSnapshot) replica.clear();
  for (const row of [...update.added.toArray(), ...update.modified.toArray()]) {
    replica.set(row.symbol, row);
  }
  const rows = [...replica.keys()].sort().map((symbol) => replica.get(symbol));
  console.log(JSON.stringify([update.version, update.isSnapshot, rows]));
}
