import { typeName } from "./arrow.js";
import * as check from "./check.js";
import { Encoder } from "./encode.js";
import { invalid, TicktableError } from "./errors.js";
import { gather } from "./input.js";
import { type Id, native, Operation, type Payload } from "./native.js";
import type { ColumnType, Data, Keys, WriteOptions } from "./types.js";
import { alive, Job, type Limit } from "./waiting.js";

export const WRITE_OPTIONS = ["source", "sequence", "ifVersion"];

/** A native transaction. Whoever makes one must `end` it. */
export class Draft {
  #id: Id | undefined;

  constructor(table: Id, { source, sequence, ifVersion }: WriteOptions) {
    const version = check.optional(check.count, ifVersion, "ifVersion");
    if ((source === undefined) !== (sequence === undefined)) {
      throw invalid("source and sequence must be given together");
    }
    const position =
      source === undefined
        ? undefined
        : ([check.text(source, "source"), check.wide(sequence, "sequence")] as const);
    this.#id = native.txBegin(table);
    try {
      if (version !== undefined) native.txIfVersion(this.id, version);
      if (position !== undefined) native.txSequence(this.id, ...position);
    } catch (error) {
      this.end();
      throw error;
    }
  }

  get id(): Id {
    if (this.#id !== undefined) return this.#id;
    throw new TicktableError("Closed", "the transaction has ended");
  }

  stage(operation: Operation, data: Encoder | Payload): void {
    if (data instanceof Encoder) {
      native.txRows(this.id, operation, data.bytes, data.length);
      data.giveBack();
    } else native.txBatches(this.id, operation, data);
  }

  /** Takes the transaction out of the reach of further writes. The caller must release it. */
  seal(): Id {
    const { id } = this;
    this.#id = undefined;
    return id;
  }

  end(): void {
    if (this.#id !== undefined) native.release(this.seal());
  }
}

/** Commits a handle's asynchronous writes in the order in which they were made. */
export class CommitQueue {
  #last: Promise<void> | undefined;

  commit(tx: Id, limit: Limit): Promise<number | null> {
    const earlier = this.#last;
    const outcome = commitAfter(earlier, tx, limit).finally(() => native.release(tx));
    const last = Promise.allSettled([earlier, outcome]).then(() => {
      if (this.#last === last) this.#last = undefined;
    });
    this.#last = last;
    return outcome;
  }
}

async function commitAfter(earlier: Promise<void> | undefined, tx: Id, limit: Limit) {
  const inTurn = earlier === undefined || (await limit.race(earlier));
  limit.throwIfAborted();
  if (!inTurn) throw new TicktableError("Timeout", "an earlier write is still waiting its turn");
  const version = native.txTryCommit(tx);
  if (version !== false) return version;
  const job = new Job((notifier) => native.txCommitLater(notifier, tx, limit.leftMs));
  if (!(await alive(limit.race(job.outcome)))) job.cancel();
  // Only the job knows whether it committed before it was cancelled.
  return alive(job.outcome).catch((error) => {
    limit.throwIfAborted();
    throw error;
  });
}

/** Writes and schema changes that commit as one, in order. A call that throws stages nothing. */
export class Transaction {
  readonly #draft: Draft;
  readonly #columns = () => native.txColumns(this.#draft.id);

  /** @internal */
  constructor(draft: Draft) {
    this.#draft = draft;
  }

  append(data: Data): void {
    this.#write(Operation.Append, data);
  }

  upsert(data: Data): void {
    this.#write(Operation.Upsert, data);
  }

  delete(keys: Keys): void {
    this.#write(Operation.Delete, keys);
  }

  replace(data: Data): void {
    this.#write(Operation.Replace, data);
  }

  shift(first: number | bigint, last: number | bigint, by: number | bigint): void {
    const range = [check.wide(first, "first"), check.wide(last, "last")] as const;
    native.txShift(this.#draft.id, ...range, check.wide(by, "by"));
  }

  addColumn(name: string, type: ColumnType): void {
    native.txAddColumn(this.#draft.id, check.text(name, "name"), typeName(type, "type"));
  }

  dropColumn(name: string): void {
    native.txDropColumn(this.#draft.id, check.text(name, "name"));
  }

  renameColumn(name: string, newName: string): void {
    native.txRenameColumn(this.#draft.id, check.text(name, "name"), check.text(newName, "newName"));
  }

  castColumn(name: string, type: ColumnType): void {
    native.txCastColumn(this.#draft.id, check.text(name, "name"), typeName(type, "type"));
  }

  rollback(version: number | string): void {
    native.txRollback(this.#draft.id, check.versionOrTag(version, "version"));
  }

  /** Records a source's position with the commit. It may also go backwards. */
  setPosition(source: string, sequence: number | bigint): void {
    const position = check.wide(sequence, "sequence");
    native.txSetPosition(this.#draft.id, check.text(source, "source"), position);
  }

  #write(operation: Operation, data: unknown): void {
    this.#draft.stage(operation, gather(data, operation, this.#columns));
  }
}
