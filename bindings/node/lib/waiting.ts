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

export function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    setImmediate(() => {
      lastTurn = performance.now();
      resolve();
    });
  });
}

/** When a wait gives up. */
export class Limit {
  static readonly none = new Limit({});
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

  /** Resolves once `event` has happened (true), or time is up or the signal has fired (false). */
  race(event: Promise<unknown>): Promise<boolean> {
    const signal = this.#signal;
    return new Promise((resolve) => {
      let timer: NodeJS.Timeout | undefined;
      const end = (happened: boolean) => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", giveUp);
        resolve(happened);
      };
      const giveUp = () => end(false);
      // A timer may fire a little early, and cannot be set far ahead.
      const watch = () => {
        const left = this.leftMs;
        if (left === 0 || signal?.aborted) giveUp();
        else if (left < Infinity) timer = setTimeout(watch, Math.min(left + 1, MAX_TIMER_MS));
      };
      const happen = () => end(true);
      signal?.addEventListener("abort", giveUp);
      event.then(happen, happen);
      watch();
    });
  }
}

const running = new Map<Id, () => void>();
let notifier: Id | undefined;

/** A wait on a native thread. */
export class Job {
  readonly outcome: Promise<number | null>;
  readonly #id: Id;

  constructor(start: (notifier: Id) => Id) {
    notifier ??= native.jobNotifier((job) => running.get(job)?.());
    const id = start(notifier);
    this.#id = id;
    this.outcome = new Promise((resolve, reject) => {
      running.set(id, () => {
        running.delete(id);
        try {
          resolve(native.jobOutcome(id));
        } catch (error) {
          reject(error);
        }
      });
    });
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
