//! Structs and fixed-size lists. Under a null row the children hold nulls, which Arrow allows even
//! where a child is not nullable.

use std::ops::Range;

use super::{Fit, Scratch, Shape, Sink, Source, bits, frame};
use crate::Result;

/// A node, and how many rows of every child make one of its own.
#[derive(Clone, Copy)]
pub(super) struct Records<'a>(pub &'a Shape, pub usize);

impl Records<'_> {
    /// The rows of each child that belong to `rows`.
    pub fn span(self, rows: Range<usize>) -> Range<usize> {
        rows.start * self.1..rows.end * self.1
    }

    pub fn append_value(self, source: &impl Source, row: usize, out: &mut Vec<u8>) {
        for child in &self.0.children {
            self.span(row..row + 1)
                .for_each(|item| frame::append(child, source, item, out));
        }
    }

    pub fn push(self, sink: &mut impl Sink, mut cell: &[u8], scratch: &mut Scratch) -> Result<Fit> {
        for child in &self.0.children {
            for _ in 0..self.1 {
                fit!(child.push(sink, frame::take(&mut cell)?, scratch));
            }
        }
        frame::finish(cell)?;
        bits::finish_row(sink, self.0.node, sink.len(self.0.node), true)?;
        Ok(Fit::Done)
    }

    pub fn push_nulls(
        self,
        sink: &mut impl Sink,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let Some(items) = count
            .checked_mul(self.1)
            .filter(|&items| items <= i32::MAX as usize)
        else {
            return Ok(Fit::Full);
        };
        for child in &self.0.children {
            fit!(child.try_push_nulls(sink, items, scratch));
        }
        bits::finish_nulls(sink, self.0.node, count)?;
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        for child in &self.0.children {
            fit!(child.extend(sink, from, self.span(rows.clone()), scratch));
        }
        bits::finish_range(sink, self.0.node, from, rows, scratch)?;
        Ok(Fit::Done)
    }

    pub fn truncate_children(self, sink: &mut impl Sink, len: usize) -> Result<()> {
        self.0
            .children
            .iter()
            .try_for_each(|child| child.truncate(sink, len * self.1))
    }
}
