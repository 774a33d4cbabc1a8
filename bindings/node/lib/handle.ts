import { TicktableError } from "./errors.js";
import { type Id, native } from "./native.js";

const forgotten = new FinalizationRegistry<Id>((id) => native.release(id));

/** Owns a native object until it is closed or collected. */
export class Handle {
  #id: Id | undefined;
  readonly #noun: string;

  constructor(id: Id, noun: string) {
    this.#id = id;
    this.#noun = noun;
    forgotten.register(this, id, this);
  }

  get closed(): boolean {
    return this.#id === undefined;
  }

  get id(): Id {
    return this.#id ?? this.#refuse();
  }

  assertOpen(): void {
    if (this.closed) this.#refuse();
  }

  close(): void {
    if (this.#id === undefined) return;
    forgotten.unregister(this);
    native.release(this.#id);
    this.#id = undefined;
  }

  #refuse(): never {
    throw new TicktableError("Closed", `the ${this.#noun} is closed`);
  }
}
