/** Every failure of the client. `code` is the server's, such as `NotFound` or `ReadOnly`. */
export class TicktableError extends Error {
  override readonly name = "TicktableError";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** @internal */
export const invalid = (message: string) => new TicktableError("InvalidData", message);

/** @internal */
export const malformed = (what: string) =>
  new TicktableError("Protocol", `the server sent a malformed message: ${what}`);

/** @internal */
export function asTicktableError(error: unknown): TicktableError {
  return error instanceof TicktableError ? error : malformed(String(error));
}
