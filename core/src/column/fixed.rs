//! Values of one width, where a null is stored as zeroes, and booleans, where it may hide a bit.

use std::ops::Range;

use arrow_buffer::bit_iterator::BitSliceIterator;

use super::storage::{Target, ZEROES};
use super::{Lane, Scratch, Sink, Source, bits, frame};
use crate::Result;

/// A node and the width of its values.
#[derive(Clone, Copy)]
pub(super) struct Fixed(pub usize, pub usize);

impl Fixed {
    #[inline]
    pub fn value(self, source: &impl Source, row: usize) -> &[u8] {
        &source.buffer(self.0, Lane::Values)[row * self.1..][..self.1]
    }

    #[inline(always)]
    pub fn push(self, sink: &mut impl Sink, cell: Option<&[u8]>) -> Result<()> {
        let Self(node, width) = self;
        let (row, target) = (sink.len(node), Target(node, Lane::Values));
        match cell {
            Some(value) if value.len() == width => target.write(sink, row * width, value)?,
            Some(_) => return Err(frame::malformed()),
            None => target.fill(sink, row * width, width, &ZEROES)?,
        }
        bits::finish_row(sink, node, row, cell.is_some())
    }

    pub fn push_nulls(self, sink: &mut impl Sink, count: usize) -> Result<()> {
        let Self(node, width) = self;
        Target(node, Lane::Values).fill(sink, sink.len(node) * width, count * width, &ZEROES)?;
        bits::finish_nulls(sink, node, count)
    }

    #[inline(always)]
    pub fn overwrite(self, sink: &mut impl Sink, row: usize, cell: Option<&[u8]>) -> Result<()> {
        let Self(node, width) = self;
        let target = Target(node, Lane::Values);
        match cell {
            Some(value) if value.len() == width => target.replace(sink, row * width, value)?,
            Some(_) => return Err(frame::malformed()),
            None if !bits::is_valid(sink, node, row) => return Ok(()),
            None => target.fill(sink, row * width, width, &ZEROES)?,
        }
        bits::set_valid(sink, node, row, cell.is_some())
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let Self(node, width) = self;
        let mut values = &from.buffer(node, Lane::Values)[rows.start * width..rows.end * width];
        if from.is_foreign() && bits::has_nulls(from, node, rows.clone()) {
            let staged = scratch.stage();
            let first = from.origin(node, Lane::Validity) + rows.start;
            let validity = from.buffer(node, Lane::Validity);
            for (start, end) in BitSliceIterator::new(validity, first, rows.len()) {
                staged.resize(start * width, 0);
                staged.extend_from_slice(&values[start * width..end * width]);
            }
            staged.resize(values.len(), 0);
            values = staged;
        }
        let (at, target) = (sink.len(node) * width, Target(node, Lane::Values));
        target.make_room(sink, at, values.len())?;
        target.write(sink, at, values)?;
        bits::finish_range(sink, node, from, rows, scratch)
    }
}

/// A node of booleans.
#[derive(Clone, Copy)]
pub(super) struct Bools(pub usize);

impl Bools {
    #[inline]
    pub fn value(self, source: &impl Source, row: usize) -> &'static [u8] {
        if bits::get(source, self.0, Lane::Values, row) {
            &[1]
        } else {
            &[0]
        }
    }

    #[inline]
    pub fn push(self, sink: &mut impl Sink, cell: Option<&[u8]>) -> Result<()> {
        let row = sink.len(self.0);
        self.overwrite(sink, row, cell)?;
        sink.set_len(self.0, row + 1);
        Ok(())
    }

    pub fn push_nulls(self, sink: &mut impl Sink, count: usize) -> Result<()> {
        let len = sink.len(self.0);
        bits::fill(sink, Target(self.0, Lane::Values), len..len + count, false)?;
        bits::finish_nulls(sink, self.0, count)
    }

    #[inline]
    pub fn overwrite(self, sink: &mut impl Sink, row: usize, cell: Option<&[u8]>) -> Result<()> {
        let bit = match cell {
            Some([1]) => true,
            Some([0]) | None => false,
            Some(_) => return Err(frame::malformed()),
        };
        bits::set(sink, Target(self.0, Lane::Values), row, bit)?;
        bits::set_valid(sink, self.0, row, cell.is_some())
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let target = Target(self.0, Lane::Values);
        bits::extend(sink, target, sink.len(self.0), from, rows.clone(), scratch)?;
        bits::finish_range(sink, self.0, from, rows, scratch)
    }
}
