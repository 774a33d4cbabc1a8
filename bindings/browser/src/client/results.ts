// The server's answer to SQL.

import { tableFromIPC } from "apache-arrow";
import { asTicktableError } from "./errors.js";
import type { SqlResult } from "./types.js";
import { rowsOfTable } from "./values.js";

/** @internal */
export async function readResult(response: Response): Promise<SqlResult> {
  if (response.headers.get("content-type") === "application/json") {
    const { command, rows } = await response.json();
    return { command, rowCount: rows };
  }
  const bytes = new Uint8Array(await response.arrayBuffer());
  try {
    const table = tableFromIPC(bytes);
    const { fields, metadata } = table.schema;
    return { fields, rows: rowsOfTable(table), isTruncated: metadata.has("ticktable:truncated") };
  } catch (error) {
    throw asTicktableError(error);
  }
}
