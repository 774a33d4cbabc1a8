//! What a ring record says: the changes of one tick.
//!
//! ```text
//! record  | version: u64 | committed_at: u64 | rows: u64 | entry | entry | ... | zero padding |
//! entry   | number << 8 | tag: u64 | body |
//! ```
//!
//! The entries form *steps*. Within a step, rows are removed from the positions they had before
//! it and added at those they have after it. A modified or moved row is one of each.

use crate::catalog::packed::{PackedRow, RowLayout};
use crate::error::{Result, corrupt};
use crate::storage::Offset;

pub(crate) const HEADER_BYTES: usize = 24;

#[derive(Clone, Copy, Default)]
pub(crate) struct Header {
    pub version: u64,
    pub committed_at: u64,
    pub rows: u64,
}

impl Header {
    #[inline]
    pub fn write(self, record: &mut [u8]) {
        let words = [self.version, self.committed_at, self.rows].map(u64::to_le_bytes);
        record[..HEADER_BYTES].copy_from_slice(words.as_flattened());
    }

    #[inline]
    pub fn read(record: &[u8]) -> Self {
        let (words, _) = record[..HEADER_BYTES].as_chunks();
        let word = |index: usize| u64::from_le_bytes(words[index]);
        Self {
            version: word(0),
            committed_at: word(1),
            rows: word(2),
        }
    }
}

/// A range of keys that moved, in a table sorted by its one integer key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shift {
    /// The lowest key of the range, before it moved.
    pub first: i128,
    /// The highest.
    pub last: i128,
    /// What was added to each.
    pub by: i128,
}

/// What happened to a row.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Added = 1,
    Removed = 2,
    Expired = 3,
}

/// Tags 1 to 3 are rows, and 5 to 7 are ranges, each with its `Fate` in the low two bits.
const RANGE: u8 = 4;
const STEP: u8 = 8;
const SHIFT: u8 = 9;
const ROOTS: u8 = 10;
const SPILLED: u8 = 11;
const RESET: u8 = 12;
const QUIET: u8 = 13;

pub(crate) enum Entry<'a> {
    Row {
        fate: Fate,
        position: u64,
        row: PackedRow<'a>,
    },
    /// Rows to be read from the table itself, through the record's `Roots`.
    Range { fate: Fate, position: u64, len: u64 },
    /// Ends a step.
    Step,
    /// A step of its own. The range starts and ends with keys that exist.
    Shift(Shift),
    /// The roots of the tick before and of this one, which an attachment holds.
    Roots { before: Offset, after: Offset },
    /// The entries were too many for the ring, and lie in an attachment.
    Spilled { offset: Offset, len: u64 },
    /// The columns changed. Subscribers start afresh.
    Reset,
    /// The tick made no version.
    Quiet,
}

impl<'a> Entry<'a> {
    #[inline(always)]
    pub fn write(&self, out: &mut Vec<u8>) {
        #[inline(always)]
        fn put(out: &mut Vec<u8>, tag: u8, number: u64, body: &[u8]) {
            out.extend_from_slice(&(number << 8 | u64::from(tag)).to_le_bytes());
            out.extend_from_slice(body);
        }
        match *self {
            Self::Row {
                fate,
                position,
                row,
            } => put(out, fate as u8, position, row.bytes),
            Self::Range {
                fate,
                position,
                len,
            } => put(out, RANGE | fate as u8, position, &len.to_le_bytes()),
            Self::Step => put(out, STEP, 0, &[]),
            Self::Shift(Shift { first, last, by }) => {
                put(
                    out,
                    SHIFT,
                    0,
                    [first, last, by].map(i128::to_le_bytes).as_flattened(),
                );
            }
            Self::Roots { before, after } => put(out, ROOTS, before, &after.to_le_bytes()),
            Self::Spilled { offset, len } => put(out, SPILLED, offset, &len.to_le_bytes()),
            Self::Reset => put(out, RESET, 0, &[]),
            Self::Quiet => put(out, QUIET, 0, &[]),
        }
    }

    /// Takes the first entry off `bytes`. `None` once only padding is left.
    #[inline(always)]
    pub fn read(bytes: &mut &'a [u8], layout: &'a RowLayout) -> Result<Option<Self>> {
        if bytes.len() < 8 {
            return Ok(None);
        }
        let word = u64::from_le_bytes(take(bytes)?);
        let (tag, number) = (word as u8, word >> 8);
        let fate = match tag % RANGE {
            1 => Fate::Added,
            2 => Fate::Removed,
            _ => Fate::Expired,
        };
        let mut wide = || take(bytes).map(i128::from_le_bytes);
        Ok(Some(match tag {
            SHIFT => Self::Shift(Shift {
                first: wide()?,
                last: wide()?,
                by: wide()?,
            }),
            1..=3 => {
                let row = layout.row(bytes);
                *bytes = &bytes[row.bytes.len()..];
                Self::Row {
                    fate,
                    position: number,
                    row,
                }
            }
            5..=7 => Self::Range {
                fate,
                position: number,
                len: u64::from_le_bytes(take(bytes)?),
            },
            STEP => Self::Step,
            ROOTS => Self::Roots {
                before: number,
                after: u64::from_le_bytes(take(bytes)?),
            },
            SPILLED => Self::Spilled {
                offset: number,
                len: u64::from_le_bytes(take(bytes)?),
            },
            RESET => Self::Reset,
            QUIET => Self::Quiet,
            _ => return Err(corrupt!("its ring is damaged: no entry has the tag {tag}")),
        }))
    }
}

/// Starts an `Entry::Row`, whose packed row the caller appends.
#[inline]
pub(crate) fn begin_row(fate: Fate, position: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&(position << 8 | fate as u64).to_le_bytes());
}

/// Fills `out` with the record of a commit that adds `row` at the end.
#[inline(always)]
pub(crate) fn of_one_append<'a>(header: Header, row: &[u8], out: &'a mut Vec<u8>) -> &'a [u8] {
    out.clear();
    out.extend_from_slice(&[0; HEADER_BYTES]);
    header.write(out);
    begin_row(Fate::Added, header.rows - 1, out);
    out.extend_from_slice(row);
    out.extend_from_slice(&[0; 8]);
    &out[..(out.len() - 1) / 8 * 8]
}

/// Whether the record is of a tick that made no version.
#[inline]
pub(crate) fn is_quiet(record: &[u8]) -> bool {
    record.get(HEADER_BYTES) == Some(&QUIET)
}

#[inline(always)]
fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let split = bytes.split_first_chunk();
    let (first, rest) =
        split.ok_or_else(|| corrupt!("its ring is damaged: an entry is cut short"))?;
    *bytes = rest;
    Ok(*first)
}
