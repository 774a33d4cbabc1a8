export { Client } from "./client.js";
export type { InputRow, InputValue } from "./edits.js";
export { TicktableError } from "./errors.js";
export type { Publication } from "./publication.js";
export type { Subscription } from "./subscription.js";
export type * from "./types.js";
export type { Row, Value } from "./values.js";
