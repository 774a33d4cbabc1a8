// The entry for `import`. It wraps the CommonJS build, so that there is one copy of each class.

import { createRequire } from "node:module";
import * as arrow from "apache-arrow";
import ticktable from "./entry.cjs";

createRequire(import.meta.url)("./dist/arrow.js").useArrow(arrow);

export const {
  create,
  drop,
  epochNanoseconds,
  open,
  openAsync,
  Rows,
  Snapshot,
  Subscription,
  snapshotTogether,
  sql,
  Table,
  TicktableError,
  Transaction,
  tables,
  Update,
} = ticktable;
export default ticktable;
