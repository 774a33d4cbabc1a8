//! Strings and binaries behind offsets.

use std::ops::Range;

use super::int::{Int, Offsets};
use super::storage::Target;
use super::{Fit, Lane, Scratch, Sink, Source, bits};
use crate::{Result, limits};

/// A node and the type of its offsets.
#[derive(Clone, Copy)]
pub(super) struct Bytes(pub usize, pub Int);

impl Bytes {
    #[inline]
    fn offsets(self) -> Offsets {
        Offsets(self.0, self.1)
    }

    #[inline]
    fn holds(self, bytes: usize) -> bool {
        bytes <= self.1.max.min(limits::BLOCK_BYTES)
    }

    #[inline]
    pub fn value(self, source: &impl Source, row: usize) -> &[u8] {
        &source.buffer(self.0, Lane::Extra)[self.offsets().span(source, row..row + 1)]
    }

    #[inline]
    pub fn push(self, sink: &mut impl Sink, cell: Option<&[u8]>) -> Result<Fit> {
        let (row, value) = (sink.len(self.0), cell.unwrap_or_default());
        let at = self.offsets().end(sink, row);
        if !self.holds(at + value.len()) {
            return Ok(Fit::Full);
        }
        Target(self.0, Lane::Extra).write(sink, at, value)?;
        self.offsets().close(sink, row, at + value.len())?;
        bits::finish_row(sink, self.0, row, cell.is_some())?;
        Ok(Fit::Done)
    }

    /// A value that turns null keeps its bytes, hidden, so that the offsets need not move.
    pub fn overwrite(self, sink: &mut impl Sink, row: usize, cell: Option<&[u8]>) -> Result<Fit> {
        if let Some(value) = cell {
            let span = self.offsets().span(sink, row..row + 1);
            if span.len() != value.len() {
                return Ok(Fit::Full);
            }
            Target(self.0, Lane::Extra).replace(sink, span.start, value)?;
        }
        bits::set_valid(sink, self.0, row, cell.is_some())?;
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (len, target) = (sink.len(self.0), Target(self.0, Lane::Extra));
        let at = self.offsets().end(sink, len);
        let values = &from.buffer(self.0, Lane::Extra)[self.offsets().span(from, rows.clone())];
        if !self.holds(at + values.len()) {
            return Ok(Fit::Full);
        }
        target.make_room(sink, at, values.len())?;
        self.offsets()
            .extend(sink, len, from, rows.clone(), scratch)?;
        target.write(sink, at, values)?;
        bits::finish_range(sink, self.0, from, rows, scratch)?;
        Ok(Fit::Done)
    }
}
