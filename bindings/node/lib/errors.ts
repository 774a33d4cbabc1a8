import { inspect } from "node:util";

export type ErrorCode =
  | "NotFound"
  | "AlreadyExists"
  | "InvalidData"
  | "Conflict"
  | "Lagged"
  | "OutOfSpace"
  | "Dropped"
  | "Corrupt"
  | "Timeout"
  | "Stale"
  | "Io"
  | "Closed"
  | "Internal";

/** Every failure of the package. A write that fails commits nothing. */
export class TicktableError extends Error {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}
TicktableError.prototype.name = "TicktableError";

export function invalid(message: string): TicktableError {
  return new TicktableError("InvalidData", message);
}

export function hasCode(error: unknown, code: ErrorCode): error is TicktableError {
  return error instanceof TicktableError && error.code === code;
}

/** A value in a few words, for a message. */
export function show(value: unknown): string {
  const brief = { depth: 0, maxArrayLength: 3, maxStringLength: 40, customInspect: false };
  return inspect(value, { ...brief, breakLength: Infinity }).slice(0, 80);
}

/** The error that Node's own calls give when their signal fires. */
export function abortError(signal: AbortSignal): Error {
  const error = new Error("The operation was aborted", { cause: signal.reason });
  return Object.assign(error, { name: "AbortError", code: "ABORT_ERR" });
}
