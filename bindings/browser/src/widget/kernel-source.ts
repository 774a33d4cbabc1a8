// The page's half of the messages that ticktable/_widget.py describes.

import type { AnyModel } from "@anywidget/types";
import { type Field, tableFromIPC } from "apache-arrow";
import type { InputRow, InputValue } from "../client/edits.js";
import { rowsOf, type Value, valuesOf } from "../client/values.js";
import type { Frame, Listener, Source, Watch, Window } from "../view/source.js";

export interface Settings {
  name: string;
  chart: string | null;
  height: number;
  editable: boolean;
}

interface Reply {
  id: string;
  error?: string;
  key: string[];
  version: string;
  table_rows: number;
  first: number;
}

type Handler = (reply: Reply, buffers: DataView[]) => void;

/** Every page that shows the widget hears every reply, so ids must differ among pages. */
const newId = () => crypto.getRandomValues(new Uint32Array(2)).join("-");

const readArrow = ({ buffer, byteOffset, byteLength }: DataView) =>
  tableFromIPC(new Uint8Array(buffer, byteOffset, byteLength).slice());

/** A table that the notebook's kernel has open. */
export class KernelSource implements Source {
  readonly #handlers = new Map<string, Handler>();
  readonly #receive: Handler = (reply, buffers) => this.#handlers.get(reply.id)?.(reply, buffers);

  constructor(private readonly model: AnyModel<Settings>) {
    model.on("msg:custom", this.#receive);
  }

  watch(window: Window, { onFrame, onProblem }: Listener): Watch {
    const id = newId();
    let fields: Field[] = [];
    let newest: (() => void) | undefined;
    // Only the newest frame is read, and the kernel hears of it once the page has time to draw.
    const draw = () => {
      const show = newest;
      newest = undefined;
      if (!this.#handlers.has(id)) return;
      this.model.send({ kind: "seen", id });
      show?.();
    };
    this.#handlers.set(id, (reply, [rows, schema]) => {
      if (schema) fields = readArrow(schema).schema.fields;
      if (!newest) requestAnimationFrame(draw);
      newest = () => (rows ? onFrame(frameOf(reply, fields, rows)) : onProblem(reply.error ?? ""));
    });
    const move = (moved: Window) => this.model.send({ kind: "watch", id, window: moved });
    move(window);
    return {
      move,
      close: () => {
        this.#handlers.delete(id);
        this.model.send({ kind: "close", id });
      },
    };
  }

  canEdit(): boolean {
    return this.model.get("editable");
  }

  edit(row: InputRow): Promise<void> {
    const id = newId();
    return new Promise((resolve, reject) => {
      this.#handlers.set(id, ({ error }) => {
        this.#handlers.delete(id);
        if (error === undefined) resolve();
        else reject(new Error(error));
      });
      const cells = Object.entries(row).map(([name, value]) => [name, ...tagged(value)]);
      this.model.send({ kind: "edit", id, cells });
    });
  }

  close(): void {
    this.model.off("msg:custom", this.#receive);
  }
}

function frameOf(reply: Reply, fields: Field[], buffer: DataView): Frame {
  const table = readArrow(buffer);
  const columns = table.schema.fields.map(({ name }, at): [string, Value[]] => [
    name,
    table.batches.flatMap(({ data }) => (data.children[at] ? valuesOf(data.children[at]) : [])),
  ]);
  return {
    fields,
    key: reply.key,
    version: BigInt(reply.version),
    tableRows: reply.table_rows,
    first: reply.first,
    rows: rowsOf(columns, table.numRows),
  };
}

/** JSON holds neither 64-bit integers, nor NaN, nor bytes. */
function tagged(value: InputValue): [kind: string, value: unknown] {
  if (value instanceof Uint8Array) return ["bytes", [...value]];
  if (typeof value === "bigint" || typeof value === "number") return [typeof value, String(value)];
  return ["plain", value];
}
