//! Run-end encoding. The first child holds where each run ends, the second its value.

use std::ops::Range;

use super::int::Int;
use super::storage::Target;
use super::{Fit, Lane, Scratch, Shape, Sink, Source};
use crate::Result;

/// A run-end encoded node and the type of its run ends.
#[derive(Clone, Copy)]
pub(super) struct Runs<'a>(pub &'a Shape, pub Int);

impl Runs<'_> {
    fn ends(self) -> Target {
        Target(self.0.children[0].node, Lane::Values)
    }

    fn count(self, source: &impl Source) -> usize {
        source.len(self.ends().0)
    }

    /// The row after the last of `run`, or 0 if a slice starts past it.
    pub fn end(self, source: &impl Source, run: usize) -> usize {
        let end = self.1.get(source.buffer(self.ends().0, Lane::Values), run);
        end.saturating_sub(source.origin(self.0.node, Lane::Values))
    }

    /// The run that holds `row`.
    pub fn find(self, source: &impl Source, row: usize) -> usize {
        let (mut low, mut high) = (0, self.count(source));
        while low < high {
            let middle = low.midpoint(high);
            if self.end(source, middle) <= row {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// The runs that hold `rows`.
    pub fn span(self, source: &impl Source, rows: Range<usize>) -> Range<usize> {
        if rows.is_empty() {
            return 0..0;
        }
        self.find(source, rows.start)..self.find(source, rows.end - 1) + 1
    }

    /// Whether the last run holds `cell`.
    fn ends_with(self, source: &impl Source, cell: Option<&[u8]>, spill: &mut Vec<u8>) -> bool {
        let last = self.count(source).checked_sub(1);
        last.is_some_and(|last| self.0.values().cell(source, last, spill) == cell)
    }

    /// Appends `count` rows, at least one, of the same value.
    pub fn push(
        self,
        sink: &mut impl Sink,
        cell: Option<&[u8]>,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let len = sink.len(self.0.node) + count;
        if len > self.1.max {
            return Ok(Fit::Full);
        }
        let mut runs = self.count(sink);
        if !self.ends_with(sink, cell, &mut scratch.spills[0]) {
            fit!(self.0.values().push(sink, cell, scratch));
            runs += 1;
        }
        self.1.set(sink, self.ends(), runs - 1, len)?;
        sink.set_len(self.ends().0, runs);
        sink.set_len(self.0.node, len);
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (len, values) = (sink.len(self.0.node), self.0.values());
        if len + rows.len() > self.1.max {
            return Ok(Fit::Full);
        }
        let runs = self.span(from, rows.clone());
        let [ours, theirs] = &mut scratch.spills;
        let joins =
            !runs.is_empty() && self.ends_with(sink, values.cell(from, runs.start, theirs), ours);
        let first = self.count(sink) - usize::from(joins);
        fit!(values.extend(
            sink,
            from,
            runs.start + usize::from(joins)..runs.end,
            scratch
        ));
        let ends = runs
            .clone()
            .map(|run| len + self.end(from, run).min(rows.end) - rows.start);
        self.1.set_all(sink, self.ends(), first, ends, scratch)?;
        sink.set_len(self.ends().0, first + runs.len());
        sink.set_len(self.0.node, len + rows.len());
        Ok(Fit::Done)
    }

    pub fn truncate_children(self, sink: &mut impl Sink, len: usize) -> Result<()> {
        let runs = self.span(sink, 0..len).end;
        if runs > 0 && self.end(sink, runs - 1) != len {
            self.1.set(sink, self.ends(), runs - 1, len)?;
        }
        self.0
            .children
            .iter()
            .try_for_each(|child| child.truncate(sink, runs))
    }
}
