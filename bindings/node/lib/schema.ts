import type * as Arrow from "apache-arrow";
import { arrow } from "./arrow.js";
import { RowShape } from "./decode.js";
import { invalid } from "./errors.js";
import type { ColumnInfo, SchemaInfo } from "./native.js";

/** Shared by snapshots or updates that have one schema. The first that needs it fills it in. */
export interface SchemaSlot {
  schema?: Schema;
}

/** A schema in each of the forms that it is asked for, made on first use. */
export class Schema {
  readonly columns: readonly ColumnInfo[];
  readonly #ipc: ArrayBuffer | undefined;
  #shape: RowShape | undefined;
  #arrow: Arrow.Schema | undefined;

  constructor(info: SchemaInfo) {
    this.columns = info.columns;
    this.#ipc = info.ipc;
  }

  get shape(): RowShape {
    this.#shape ??= new RowShape(this.columns.map((column) => column.name));
    return this.#shape;
  }

  get types(): Record<string, string> {
    return Object.fromEntries(this.columns.map((column) => [column.name, column.type]));
  }

  get arrow(): Arrow.Schema {
    this.#arrow ??= this.#read();
    return this.#arrow;
  }

  #read(): Arrow.Schema {
    const { RecordBatchReader } = arrow();
    try {
      if (this.#ipc === undefined) throw new Error("Arrow's IPC format cannot express them");
      return RecordBatchReader.from(new Uint8Array(this.#ipc)).open().schema;
    } catch (cause) {
      throw invalid(
        `apache-arrow cannot show these columns (${(cause as Error).message}). ` +
          "Use `types` and `toArray()`, or select other columns.",
      );
    }
  }
}
