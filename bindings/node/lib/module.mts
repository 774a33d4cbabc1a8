// The entry for `import`. It wraps the CommonJS build, so that there is one copy of each class.

import * as arrow from "apache-arrow";
import { useArrow } from "./arrow.js";
import * as ticktable from "./index.js";

useArrow(arrow);

export type * from "./index.js";
export {
  create,
  drop,
  epochNanoseconds,
  open,
  openAsync,
  Rows,
  Snapshot,
  Subscription,
  Table,
  TicktableError,
  Transaction,
  tables,
  Update,
} from "./index.js";
export default ticktable;
