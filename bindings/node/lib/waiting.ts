// Waiting without holding up the event loop.

import * as check from "./check.js";
import { abortError } from "./errors.js";
import { type Id, native } from "./native.js";
import type { WaitOptions } from "./types.js";

const MAX_TIMER_MS = 2 ** 31 - 1;
/** How long a loop that never has to wait may run before timers and I/O get a turn. */
const BUSY_MS = 1;

export const WAIT_OPTIONS = ["timeoutMs", "signal"];

let holds = 0;
const lifeline = setInterval(() => {}, MAX_TIMER_MS).unref();

/** Keeps the process alive until the matching `letExit`. */
export function keepAlive(): void {
  if (holds++ === 0) lifeline.ref();
}

export function letExit(): void {
  if (--holds === 0) lifeline.unref();
}

let lastTurn = 0;

/** Whether promises have had the event loop to themselves for long enough. */
export function turnIsDue(): boolean {
  return performance.now() - lastTurn > BUSY_MS;
}

/** Says that the event loop has just turned. */
export function noteTurn(): void {
  lastTurn = performance.now();
}

export function onNextTurn(then: () => void): void {
  setImmediate(() => {
    noteTurn();
    then();
  });
}

export function nextTurn(): Promise<void> {
  return new Promise(onNextTurn);
}

/** When a wait gives up. */
export class Limit {
  readonly #deadline: number;
  readonly #signal: AbortSignal | undefined;

  constructor({ timeoutMs, signal }: WaitOptions) {
    const timeout = check.optional(check.milliseconds, timeoutMs, "timeoutMs") ?? Infinity;
    this.#deadline = performance.now() + timeout;
    this.#signal = check.optional(check.signal, signal, "signal");
    this.throwIfAborted();
  }

  /** From options, or a bare timeout. */
  static of(options: WaitOptions | number, call: string): Limit {
    if (typeof options === "number") return new Limit({ timeoutMs: options });
    check.options(options, WAIT_OPTIONS, call);
    return new Limit(options);
  }

  get leftMs(): number {
    return Math.max(0, this.#deadline - performance.now());
  }

  throwIfAborted(): void {
    if (this.#signal?.aborted) throw abortError(this.#signal);
  }

  /** Calls `giveUp` once time is up or the signal has fired, unless the result is called first. */
  watch(giveUp: () => void): () => void {
    const signal = this.#signal;
    let timer: NodeJS.Timeout | undefined;
    const stop = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", look);
    };
    // A timer may fire a little early, and cannot be set far ahead.
    const look = () => {
      const left = this.leftMs;
      if (left === 0 || signal?.aborted) {
        stop();
        giveUp();
      } else if (left < Infinity) {
        timer = setTimeout(look, Math.min(left + 1, MAX_TIMER_MS));
      }
    };
    signal?.addEventListener("abort", look);
    look();
    return stop;
  }

  /** Resolves once `event` has happened (true), or time is up or the signal has fired (false). */
  race(event: Promise<unknown>): Promise<boolean> {
    return new Promise((resolve) => {
      const stop = this.watch(() => resolve(false));
      const happen = () => {
        stop();
        resolve(true);
      };
      event.then(happen, happen);
    });
  }
}

type OnEnd = (job: Id) => void;

const running = new Map<Id, OnEnd>();
let notifier: Id | undefined;

function jobEnded(job: Id): void {
  const onEnd = running.get(job);
  running.delete(job);
  onEnd?.(job);
}

/** Starts a native wait. `onEnd` must take its outcome with `native.jobOutcome`. */
export function startJob(start: (notifier: Id) => Id, onEnd: OnEnd): Id {
  notifier ??= native.jobNotifier(jobEnded);
  const job = start(notifier);
  running.set(job, onEnd);
  return job;
}

/** A native wait with a promise. */
export class Job {
  readonly outcome: Promise<number | null>;
  readonly #id: Id;

  constructor(start: (notifier: Id) => Id) {
    let onEnd: OnEnd = () => {};
    this.outcome = new Promise<Id>((resolve) => {
      onEnd = resolve;
    }).then(native.jobOutcome);
    this.#id = startJob(start, onEnd);
  }

  /** Asks the job to end early. `outcome` still tells how it ended. */
  cancel(): void {
    if (running.has(this.#id)) native.jobCancel(this.#id);
  }
}

/** Keeps the process alive while `work` goes on. */
export async function alive<T>(work: Promise<T>): Promise<T> {
  keepAlive();
  try {
    return await work;
  } finally {
    letExit();
  }
}

/** The outcome of a native wait, or null if the time runs out. */
export async function outcomeWithin(
  limit: Limit,
  start: (notifier: Id) => Id,
): Promise<number | null> {
  const job = new Job(start);
  if (await alive(limit.race(job.outcome))) return job.outcome;
  job.cancel();
  limit.throwIfAborted();
  return null;
}
