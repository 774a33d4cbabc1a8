// node-postgres against the server at the URL in the first argument.

import assert from "node:assert/strict";
import pg from "pg";
import Cursor from "pg-cursor";

const client = new pg.Client({ connectionString: process.argv[2] });
await client.connect();

await client.query(
  "CREATE TABLE t (id int PRIMARY KEY, name text, price numeric(8, 2), at timestamptz, " +
    "day date, local timestamp, raw bytea, tags text[], ok boolean)",
);
const row = {
  id: 1,
  name: "é'\\",
  price: "10.50",
  at: new Date("2024-05-02T09:00:00.123Z"),
  day: new Date(2024, 4, 2),
  local: new Date(2024, 4, 2, 1, 2, 3),
  raw: Buffer.from([0, 255]),
  tags: ["a,b", null, '"'],
  ok: true,
};
const insert = "INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)";
const inserted = await client.query(insert, Object.values(row));
assert.deepEqual([inserted.command, inserted.rowCount], ["INSERT", 1]);

const lookup = { name: "lookup", text: "SELECT * FROM t WHERE id = $1" };
assert.deepEqual((await client.query(lookup, [1])).rows, [row]);
assert.deepEqual((await client.query(lookup, [2])).rows, []);
await assert.rejects(client.query(insert, Object.values(row)), { code: "23505" });

await client.query("BEGIN");
await client.query("DELETE FROM t");
await client.query("ROLLBACK");
await client.query("INSERT INTO t (id) SELECT value FROM generate_series(2, 25)");
const counted = await client.query("SELECT count(*) FROM t WHERE id = ANY($1)", [[1, 25, 26]]);
assert.deepEqual(counted.rows, [{ count: "2" }]);

const cursor = client.query(new Cursor("SELECT id FROM t WHERE id > $1 ORDER BY id", [2]));
const parts = [await cursor.read(10), await cursor.read(10), await cursor.read(10)];
await cursor.close();
assert.deepEqual(
  parts.map((part) => [part[0].id, part.length]),
  [
    [3, 10],
    [13, 10],
    [23, 3],
  ],
);

await client.end();
