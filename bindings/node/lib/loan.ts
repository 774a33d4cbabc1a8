// The memory that the arrays of some rows lie on, and when it is safe to take it back.
//
// Node guards no buffer that it is using in the background. It can come to hold one in two ways:
// a request, such as `fs.write`, has its address; or a stream has made a Buffer of `array.buffer`,
// and zlib aborts the process if that is emptied before it is done. Requests can be counted, and
// `array.buffer` gives a second buffer on the same bytes, which can be left alone.

import { nextTick } from "node:process";
import { setTimeout } from "node:timers";
import { native, type Serial } from "./native.js";

/** How often loans that wait for requests to end look again. */
const RETRY_MS = 10;

export interface ArrayClass<T> {
  readonly BYTES_PER_ELEMENT: number;
  new (length: number): T;
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T;
}

export interface Region {
  readonly buffer: ArrayBuffer;
  /** Absent from a buffer of copies, which holds nothing of the table. */
  readonly serial?: Serial;
}

/** Rises at the end of each stretch of JavaScript in which buffers were made. */
let turn = 0;
let turnIsOpen = false;
/** Kept from being collected until V8 has been told of them. */
const undeclared = new Set<Region>();

function declareLater(region: Region): void {
  undeclared.add(region);
  if (!turnIsOpen) nextTick(endTurn);
  turnIsOpen = true;
}

function sharePart(of: Serial, offset: number, bytes: number, mayOutlast: boolean): Region {
  const [buffer, serial] = native.sharePart(of, offset, bytes, mayOutlast);
  const part = { buffer, serial };
  declareLater(part);
  return part;
}

function endTurn(): void {
  turn++;
  turnIsOpen = false;
  native.declareBuffers();
  undeclared.clear();
}

/** Ended while requests were in flight. If there always are some, the collector takes these. */
const overdue = new Set<WeakRef<Loan>>();
const collected = new FinalizationRegistry<WeakRef<Loan>>((loan) => overdue.delete(loan));
let retry: NodeJS.Timeout | undefined;

function endOverdue(): void {
  if (native.requestsInFlight() === 0) {
    for (const loan of overdue) loan.deref()?.end();
    overdue.clear();
  }
  retry = overdue.size > 0 ? retry?.refresh() : undefined;
}

export class Loan {
  /** Under the arrays that we made. */
  readonly #own: Set<Region>;
  /** What was given out as the `buffer` of arrays. */
  readonly #exposed = new Map<Extent, Region>();
  readonly #turn = turn;
  readonly #requests = native.requestsInFlight();

  constructor(regions: Region[]) {
    this.#own = new Set(regions);
    regions.forEach(declareLater);
  }

  /**
   * The place for an array. In a mapping it gets a buffer to itself, because a structured clone
   * takes all of an array's buffer, and the bytes around it belong to other versions.
   */
  extent(region: Region, offset: number, bytes: number): Extent {
    if (region.serial === undefined) return { loan: this, region, offset, bytes };
    const part = sharePart(region.serial, offset, bytes, false);
    this.#own.add(part);
    return { loan: this, region: part, offset: 0, bytes };
  }

  /** A buffer that stays whole for as long as something else could need it. */
  expose(extent: Extent): ArrayBuffer {
    const { region, offset, bytes } = extent;
    const known = this.#exposed.get(extent);
    if (known !== undefined || region.buffer.byteLength === 0) return (known ?? region).buffer;
    if (region.serial === undefined) {
      this.#own.delete(region);
      this.#exposed.set(extent, region);
      return region.buffer;
    }
    const part = sharePart(region.serial, offset, bytes, true);
    this.#exposed.set(extent, part);
    return part.buffer;
  }

  /** Empties all that Node cannot be using, now or once its requests have ended. */
  end(): void {
    const requests = native.requestsInFlight();
    // No request ends within a turn, so none has started.
    if (this.#turn === turn && this.#requests === requests) {
      for (const region of this.#exposed.values()) this.#own.add(region);
      for (const region of this.#own) undeclared.delete(region);
    } else if (requests > 0) {
      const loan = new WeakRef(this);
      overdue.add(loan);
      collected.register(this, loan);
      retry ??= setTimeout(endOverdue, RETRY_MS).unref();
      return;
    }
    for (const { buffer, serial } of this.#own) native.detach(buffer, serial);
    this.#own.clear();
    this.#exposed.clear();
  }
}

/** Where an array that we made lies. Its subarrays share it. */
export interface Extent {
  readonly loan: Loan;
  readonly region: Region;
  readonly offset: number;
  readonly bytes: number;
}

const EXTENT = Symbol("extent");
const TYPED_ARRAY: Uint8Array = Object.getPrototypeOf(Uint8Array.prototype);

type Guarded = Uint8Array & { [EXTENT]: Extent };

const BUFFER: PropertyDescriptor = {
  get(this: Guarded) {
    const extent = this[EXTENT];
    return extent.loan.expose(extent);
  },
};

const SUBARRAY: PropertyDescriptor = {
  value(this: Guarded, start?: number, end?: number) {
    return guard(TYPED_ARRAY.subarray.call(this, start, end), this[EXTENT]);
  },
};

export function arrayOn<T>(Class: ArrayClass<T>, extent: Extent): T {
  const { region, offset, bytes } = extent;
  return guard(new Class(region.buffer, offset, bytes / Class.BYTES_PER_ELEMENT), extent);
}

/** Hidden own properties, where a subclass would make the array unequal to a plain one. */
function guard<T>(array: T, extent: Extent): T {
  Object.defineProperty(array, EXTENT, { value: extent });
  Object.defineProperty(array, "buffer", BUFFER);
  return Object.defineProperty(array, "subarray", SUBARRAY);
}

/** The bytes of an array, to be read at once. It does not expose the buffer of one of ours. */
export function bytesOf(array: ArrayBufferView | undefined): Uint8Array {
  // An array of a closed snapshot has no length, and its buffer takes no new view.
  if (!array?.byteLength) return new Uint8Array();
  const real = EXTENT in array ? TYPED_ARRAY : array;
  const buffer = Reflect.get(real, "buffer", array) as ArrayBuffer;
  return new Uint8Array(buffer, array.byteOffset, array.byteLength);
}
