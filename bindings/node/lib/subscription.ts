import * as check from "./check.js";
import { abortError } from "./errors.js";
import { Handle } from "./handle.js";
import { type Id, native } from "./native.js";
import { SELECT_OPTIONS, selection, slice } from "./options.js";
import { figure, Held, header } from "./rows.js";
import type { SchemaSlot } from "./schema.js";
import type { Row, SubscribeOptions, WaitOptions, Window } from "./types.js";
import { Update } from "./update.js";
import {
  keepAlive,
  Limit,
  letExit,
  nextTurn,
  noteTurn,
  onNextTurn,
  startJob,
  turnIsDue,
} from "./waiting.js";

/** How long a subscriber polls before it sleeps: about what sleeping and waking would cost. */
const BRIEF_SPIN_MS = 0.06;
/** After polling in vain, it sleeps at once this many times: on a slow stream polling is waste. */
const SLEEPS_AFTER_MISS = 8;

const OPTIONS = [...SELECT_OPTIONS, "minIntervalMs", "since", "onLag", "spin", "signal"];

/** Like a socket, an open subscription is never collected. */
const open = new Set<object>();

function pace({ minIntervalMs, since, onLag }: SubscribeOptions): object {
  const pair = Array.isArray(since);
  return {
    minIntervalMs: check.milliseconds(minIntervalMs ?? 0, "minIntervalMs"),
    since: pair ? check.count(since[1], "since") : check.optional(check.count, since, "since"),
    sinceTable: pair ? check.text(since[0], "the id in since") : undefined,
    onLag: check.text(onLag ?? "resync", "onLag"),
  };
}

/** A call that waits for an update. */
interface Taker<R> {
  give(update: Update<R> | null): void;
  fail(error: unknown): void;
}

/**
 * A snapshot and then every change after it. It keeps the process alive until it is closed: by
 * `close()`, by leaving its `for await` loop, by its signal, or by an error.
 */
export class Subscription<R = Row> implements AsyncIterableIterator<Update<R>>, Disposable {
  readonly #handle: Handle;
  readonly #spins: boolean;
  readonly #signal: AbortSignal | undefined;
  readonly #abort = () => this.#fail(abortError(this.#signal as AbortSignal));
  #sleepsLeft = 0;
  #failure: unknown;
  #slot: SchemaSlot = {};
  /** Served in order. Callbacks serve them, since each promise on the way would add to a wake. */
  #takers: Taker<R>[] = [];
  /** The native wait in progress. There is one at most. */
  #sleep: Id | undefined;
  #awaitsTurn = false;
  #spinUntil = 0;

  /** @internal */
  constructor(table: Id, options: SubscribeOptions) {
    check.options(options, OPTIONS, "subscribe");
    this.#spins = check.flag(options.spin, "spin");
    this.#signal = check.optional(check.signal, options.signal, "signal");
    const id = native.subscribe(table, selection(options), pace(options));
    this.#handle = new Handle(id, "subscription");
    open.add(this);
    keepAlive();
    if (this.#signal?.aborted) this.#abort();
    else this.#signal?.addEventListener("abort", this.#abort);
  }

  get closed(): boolean {
    return this.#handle.closed;
  }

  /** The next update if it is there already. */
  tryPoll(): Update<R> | null {
    if (this.#failure) throw this.#failure;
    const subscription = this.#handle.id;
    try {
      const id = native.subscriptionPoll(subscription, header);
      // What a sleeper waits for was settled by the poll before this one.
      this.#rouse();
      return id === null ? null : this.#wrap(id);
    } catch (error) {
      this.#fail(error);
      throw error;
    }
  }

  /** The next update, or null if the time runs out or the subscription is closed meanwhile. */
  async poll(options: WaitOptions | number = {}): Promise<Update<R> | null> {
    const limit = Limit.of(options, "poll");
    if (!this.#failure) this.#handle.assertOpen();
    // So that a loop of polls that give up at once lets timers run.
    if (turnIsDue()) await nextTurn();
    limit.throwIfAborted();
    if (limit.leftMs === 0 && !this.closed && this.#takers.length === 0) return this.tryPoll();
    return new Promise((resolve, reject) => {
      let stop = () => {};
      const taker: Taker<R> = {
        give(update) {
          stop();
          resolve(update);
        },
        fail(error) {
          stop();
          reject(error);
        },
      };
      this.#enqueue(taker);
      if (this.#takers.includes(taker)) stop = limit.watch(() => this.#giveUp(taker, limit));
    });
  }

  /** Moves the viewport; null removes it. */
  setRows(rows: Window | null): void {
    const window = check.optional(slice, rows, "rows");
    native.subscriptionSetRows(this.#handle.id, window);
    this.#rouse();
  }

  /** Ends the subscription. Updates that it gave stay readable. */
  close(): void {
    if (this.closed) return;
    this.#rouse();
    this.#handle.close();
    this.#signal?.removeEventListener("abort", this.#abort);
    open.delete(this);
    letExit();
    this.#serve();
  }

  next(): Promise<IteratorResult<Update<R>, undefined>> {
    return new Promise((resolve, fail) => {
      const give = (value: Update<R> | null) => {
        resolve(value === null ? { done: true, value: undefined } : { done: false, value });
      };
      this.#enqueue({ give, fail });
    });
  }

  async return(): Promise<IteratorResult<Update<R>, undefined>> {
    this.close();
    return { done: true, value: undefined };
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  #enqueue(taker: Taker<R>): void {
    this.#takers.push(taker);
    this.#spinUntil = this.#sleepsLeft > 0 ? 0 : performance.now() + BRIEF_SPIN_MS;
    if (turnIsDue() && !this.closed) this.#awaitTurn();
    else this.#serve();
  }

  /** A wait whose time is up still takes an update that is there. */
  #giveUp(taker: Taker<R>, limit: Limit): void {
    const leave = () => {
      this.#takers = this.#takers.filter((other) => other !== taker);
    };
    try {
      limit.throwIfAborted();
      this.#serve();
      leave();
      taker.give(null);
    } catch (error) {
      leave();
      taker.fail(error);
    }
  }

  /** Gives out what there is, and waits for more if that is not enough. */
  #serve(): void {
    try {
      while (this.#takers.length > 0 && !this.closed) {
        const update = this.tryPoll();
        if (update === null) {
          this.#wait();
          return;
        }
        this.#takers.shift()?.give(update);
      }
    } catch (error) {
      this.#fail(error);
    }
    if (!this.closed) return;
    for (const taker of this.#takers.splice(0)) {
      if (this.#failure) taker.fail(this.#failure);
      else taker.give(null);
    }
  }

  #wait(): void {
    if (this.#sleep !== undefined) return;
    if (this.#spins || (this.#spinUntil > 0 && performance.now() < this.#spinUntil)) {
      this.#awaitTurn();
    } else {
      this.#sleepsLeft = this.#sleepsLeft > 0 ? this.#sleepsLeft - 1 : SLEEPS_AFTER_MISS;
      this.#sleep = startJob(this.#startSleep, this.#endSleep);
    }
  }

  readonly #startSleep = (notifier: Id) => native.subscriptionWait(notifier, this.#handle.id);

  readonly #endSleep = (job: Id) => {
    this.#sleep = undefined;
    noteTurn();
    try {
      native.jobOutcome(job);
    } catch (error) {
      this.#fail(error);
    }
    this.#serve();
  };

  #rouse(): void {
    if (this.#sleep !== undefined) native.jobCancel(this.#sleep);
  }

  #awaitTurn(): void {
    if (!this.#awaitsTurn) onNextTurn(this.#afterTurn);
    this.#awaitsTurn = true;
  }

  readonly #afterTurn = () => {
    this.#awaitsTurn = false;
    this.#serve();
  };

  #wrap(id: Id): Update<R> {
    // Only an update that starts afresh can bring another schema.
    if (figure(4) === 1) this.#slot = {};
    return new Update(new Held(id, "update", this.#slot));
  }

  #fail(error: unknown): void {
    this.#failure = error;
    this.close();
  }
}
