//! The integers that hold a column together: offsets, sizes, dictionary indices and run ends.

use std::ops::Range;

use arrow_schema::DataType;

use super::storage::Target;
use super::{Lane, Scratch, Sink, Source};
use crate::Result;

/// An integer type. Its values are never negative, so all are read as unsigned.
#[derive(Clone, Copy, Debug)]
pub(super) struct Int {
    pub width: usize,
    pub max: usize,
}

impl Int {
    pub const I32: Self = Self {
        width: 4,
        max: i32::MAX as usize,
    };
    pub const I64: Self = Self {
        width: 8,
        max: i64::MAX as usize,
    };

    pub fn of(data_type: &DataType) -> Option<Self> {
        let width = data_type
            .primitive_width()
            .filter(|_| data_type.is_integer())?;
        let bits = 8 * width - usize::from(data_type.is_signed_integer());
        Some(Self {
            width,
            max: (u64::MAX >> (64 - bits)) as usize,
        })
    }

    #[inline]
    pub fn get(self, buffer: &[u8], index: usize) -> usize {
        match self.width {
            4 => u32::from_le_bytes(buffer.as_chunks().0[index]) as usize,
            8 => u64::from_le_bytes(buffer.as_chunks().0[index]) as usize,
            2 => u16::from_le_bytes(buffer.as_chunks().0[index]).into(),
            _ => buffer[index].into(),
        }
    }

    #[inline]
    pub fn set(self, sink: &mut impl Sink, to: Target, index: usize, value: usize) -> Result<()> {
        to.write(sink, index * self.width, &value.to_le_bytes()[..self.width])
    }

    #[inline]
    pub fn stage(self, staged: &mut Vec<u8>, value: usize) {
        // Copying a whole word and dropping the excess beats a copy of variable length.
        let end = staged.len() + self.width;
        staged.extend_from_slice(&value.to_le_bytes());
        staged.truncate(end);
    }

    /// Writes `values` from position `index` on.
    pub fn set_all(
        self,
        sink: &mut impl Sink,
        to: Target,
        index: usize,
        values: impl Iterator<Item = usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let staged = scratch.stage();
        values.for_each(|value| self.stage(staged, value));
        to.write(sink, index * self.width, staged)
    }
}

/// The offsets of a string or list node: one more than it has rows, or none before its first row.
#[derive(Clone, Copy)]
pub(super) struct Offsets(pub usize, pub Int);

impl Offsets {
    /// The bytes or items of `rows`.
    #[inline]
    pub fn span(self, source: &impl Source, rows: Range<usize>) -> Range<usize> {
        if rows.is_empty() {
            return 0..0;
        }
        let offsets = source.buffer(self.0, Lane::Values);
        self.1.get(offsets, rows.start)..self.1.get(offsets, rows.end)
    }

    /// Where the first `rows` rows end.
    #[inline]
    pub fn end(self, source: &impl Source, rows: usize) -> usize {
        if rows == 0 {
            0
        } else {
            self.1.get(source.buffer(self.0, Lane::Values), rows)
        }
    }

    /// Makes `row` end at `end`.
    #[inline]
    pub fn close(self, sink: &mut impl Sink, row: usize, end: usize) -> Result<()> {
        let target = self.open(sink, row, 1)?;
        self.1.set(sink, target, row + 1, end)
    }

    /// Adds `count` empty rows after the first `len`.
    pub fn pad(
        self,
        sink: &mut impl Sink,
        len: usize,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let ends = std::iter::repeat_n(self.end(sink, len), count);
        let target = self.open(sink, len, count)?;
        self.1.set_all(sink, target, len + 1, ends, scratch)
    }

    /// Adds the offsets of `rows` after the first `len`, shifted to carry on from there.
    pub fn extend(
        self,
        sink: &mut impl Sink,
        len: usize,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let width = self.1.width;
        let shift = self
            .end(sink, len)
            .wrapping_sub(self.span(from, rows.clone()).start);
        let ends =
            &from.buffer(self.0, Lane::Values)[width..][rows.start * width..rows.end * width];
        let target = self.open(sink, len, rows.len())?;
        if shift == 0 {
            return target.write(sink, (len + 1) * width, ends);
        }
        let staged = scratch.stage();
        staged.extend_from_slice(ends);
        if width == 4 {
            for end in staged.as_chunks_mut().0 {
                *end = u32::from_le_bytes(*end)
                    .wrapping_add(shift as u32)
                    .to_le_bytes();
            }
        } else {
            for end in staged.as_chunks_mut().0 {
                *end = u64::from_le_bytes(*end)
                    .wrapping_add(shift as u64)
                    .to_le_bytes();
            }
        }
        target.write(sink, (len + 1) * width, staged)
    }

    /// Writes the leading zero if the `count` rows to come are the first.
    #[inline]
    fn open(self, sink: &mut impl Sink, len: usize, count: usize) -> Result<Target> {
        let target = Target(self.0, Lane::Values);
        if len == 0 {
            target.make_room(sink, 0, (count + 1) * self.1.width)?;
            target.replace(sink, 0, &[0; 8][..self.1.width])?;
        }
        Ok(target)
    }
}
