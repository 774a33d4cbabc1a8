/** The tags of the byte format in which values cross to and from Rust. `src/tag.rs` has the layouts. */
export enum Tag {
  Null,
  False,
  True,
  Number,
  Int64,
  Uint64,
  WideInteger,
  Text,
  Bytes,
  Date,
  List,
  Struct,
  Map,
  Omitted,
  Names,
  Row,
}
