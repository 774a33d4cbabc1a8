import * as check from "./check.js";
import { abortError } from "./errors.js";
import { Handle } from "./handle.js";
import { type Id, native } from "./native.js";
import { SELECT_OPTIONS, selection, slice } from "./options.js";
import { figure, Held, header } from "./rows.js";
import type { SchemaSlot } from "./schema.js";
import type { Row, SubscribeOptions, WaitOptions, Window } from "./types.js";
import { Update } from "./update.js";
import { Job, keepAlive, Limit, letExit, nextTurn, turnIsDue } from "./waiting.js";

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
  /** The native wait in progress. There is one at most. */
  #sleep: { job: Job; over: Promise<void>; end: () => void } | undefined;
  #lastNext: Promise<unknown> | undefined;
  #nextsInProgress = 0;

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
      this.#sleep?.job.cancel();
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
    return this.#take(limit);
  }

  /** Moves the viewport; null removes it. */
  setRows(rows: Window | null): void {
    const window = check.optional(slice, rows, "rows");
    native.subscriptionSetRows(this.#handle.id, window);
    this.#sleep?.job.cancel();
  }

  /** Ends the subscription. Updates that it gave stay readable. */
  close(): void {
    if (this.closed) return;
    this.#sleep?.job.cancel();
    this.#sleep?.end();
    this.#handle.close();
    this.#signal?.removeEventListener("abort", this.#abort);
    open.delete(this);
    letExit();
  }

  next(): Promise<IteratorResult<Update<R>, undefined>> {
    const step = () => this.#step();
    const earlier = this.#nextsInProgress++ > 0 ? this.#lastNext : undefined;
    const result = earlier ? earlier.then(step, step) : step();
    this.#lastNext = result;
    return result;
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

  async #step(): Promise<IteratorResult<Update<R>, undefined>> {
    try {
      const value = await this.#take(Limit.none);
      return value === null ? { done: true, value: undefined } : { done: false, value };
    } finally {
      if (--this.#nextsInProgress === 0) this.#lastNext = undefined;
    }
  }

  async #take(limit: Limit): Promise<Update<R> | null> {
    if (turnIsDue()) await nextTurn();
    const spinUntil = this.#sleepsLeft > 0 ? 0 : performance.now() + BRIEF_SPIN_MS;
    while (this.#failure || !this.closed) {
      limit.throwIfAborted();
      const update = this.tryPoll();
      if (update !== null || limit.leftMs === 0) return update;
      if (this.#spins || performance.now() < spinUntil) await nextTurn();
      else await (limit === Limit.none ? this.#slept() : limit.race(this.#slept()));
    }
    return null;
  }

  #slept(): Promise<void> {
    if (this.#sleep === undefined) {
      this.#sleepsLeft = this.#sleepsLeft > 0 ? this.#sleepsLeft - 1 : SLEEPS_AFTER_MISS;
      const job = new Job((notifier) => native.subscriptionWait(notifier, this.#handle.id));
      let end = () => {};
      const over = new Promise<void>((resolve) => {
        end = resolve;
      });
      const wake = (error?: unknown) => {
        this.#sleep = undefined;
        if (error) this.#fail(error);
        end();
      };
      job.outcome.then(wake, wake);
      this.#sleep = { job, over, end };
    }
    return this.#sleep.over;
  }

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
