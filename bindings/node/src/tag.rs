//! The tags of the byte format in which values cross to and from JavaScript; see `lib/tags.ts`.
//!
//! Numbers are little-endian, and each length or count is a `u32`.

pub const NULL: u8 = 0;
pub const FALSE: u8 = 1;
pub const TRUE: u8 = 2;
/// An `f64`.
pub const NUMBER: u8 = 3;
pub const INT64: u8 = 4;
pub const UINT64: u8 = 5;
/// An integer past 64 bits, as decimal text.
pub const WIDE_INTEGER: u8 = 6;
/// A length, then UTF-8.
pub const TEXT: u8 = 7;
pub const BYTES: u8 = 8;
/// Milliseconds since 1970 as an `f64`, then further nanoseconds as a `u32`.
pub const DATE: u8 = 9;
/// A count, then the items.
pub const LIST: u8 = 10;
/// A count, then for each field its untagged name and its value.
pub const STRUCT: u8 = 11;
/// A count, then each key and its value.
pub const MAP: u8 = 12;
/// In a row: the column is not given.
pub const OMITTED: u8 = 13;
/// A count, then the untagged names of the columns of the rows that follow.
pub const NAMES: u8 = 14;
/// One value for each of the last names.
pub const ROW: u8 = 15;
