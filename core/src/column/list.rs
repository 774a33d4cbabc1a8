//! Lists, maps and list views. The items of each row follow those of the row before it.

use std::iter::repeat_n;
use std::ops::Range;

use super::int::{Int, Offsets};
use super::storage::Target;
use super::{Fit, Lane, Scratch, Shape, Sink, Source, bits, frame};
use crate::Result;

/// Pushes every framed cell in `rest`.
pub(super) fn push_items(
    items: &Shape,
    sink: &mut impl Sink,
    mut rest: &[u8],
    scratch: &mut Scratch,
) -> Result<Fit> {
    while !rest.is_empty() {
        fit!(items.push(sink, frame::take(&mut rest)?, scratch));
    }
    Ok(Fit::Done)
}

/// Joins the spans that touch, and leaves out the empty ones.
pub(super) fn joined(
    spans: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let mut spans = spans.filter(|span| !span.is_empty()).peekable();
    std::iter::from_fn(move || {
        let mut run = spans.next()?;
        while let Some(next) = spans.next_if(|next| next.start == run.end) {
            run.end = next.end;
        }
        Some(run)
    })
}

/// A list or map node and the type of its offsets.
#[derive(Clone, Copy)]
pub(super) struct Lists<'a>(pub &'a Shape, pub Int);

impl Lists<'_> {
    pub fn push(self, sink: &mut impl Sink, cell: &[u8], scratch: &mut Scratch) -> Result<Fit> {
        let (node, items) = (self.0.node, self.0.values());
        fit!(push_items(items, sink, cell, scratch));
        let (row, end) = (sink.len(node), sink.len(items.node));
        if end > self.1.max {
            return Ok(Fit::Full);
        }
        Offsets(node, self.1).close(sink, row, end)?;
        bits::finish_row(sink, node, row, true)?;
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, items) = (self.0.node, self.0.values());
        let offsets = Offsets(node, self.1);
        let span = offsets.span(from, rows.clone());
        if sink.len(items.node) + span.len() > self.1.max {
            return Ok(Fit::Full);
        }
        fit!(items.extend(sink, from, span, scratch));
        offsets.extend(sink, sink.len(node), from, rows.clone(), scratch)?;
        bits::finish_range(sink, node, from, rows, scratch)?;
        Ok(Fit::Done)
    }
}

/// A list view node and the type of its offsets and sizes.
#[derive(Clone, Copy)]
pub(super) struct ListViews<'a>(pub &'a Shape, pub Int);

impl ListViews<'_> {
    /// The items of `row`: none if it is null.
    pub fn span(self, source: &impl Source, row: usize) -> Range<usize> {
        let node = self.0.node;
        let start = self.1.get(source.buffer(node, Lane::Values), row);
        if !bits::is_valid(source, node, row) {
            return start..start;
        }
        start..start.saturating_add(self.1.get(source.buffer(node, Lane::Extra), row))
    }

    /// Where the items of the first `rows` rows of a stored column end.
    pub fn end(self, source: &impl Source, rows: usize) -> usize {
        rows.checked_sub(1)
            .map_or(0, |last| self.span(source, last).end)
    }

    /// Writes the offsets and sizes of new rows, whose items start at `start`.
    fn place(
        self,
        sink: &mut impl Sink,
        mut start: usize,
        sizes: impl Iterator<Item = usize> + Clone,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, len) = (self.0.node, sink.len(self.0.node));
        if sink.len(self.0.values().node) > self.1.max {
            return Ok(Fit::Full);
        }
        let starts = sizes.clone().map(|size| {
            start += size;
            start - size
        });
        self.1
            .set_all(sink, Target(node, Lane::Values), len, starts, scratch)?;
        self.1
            .set_all(sink, Target(node, Lane::Extra), len, sizes, scratch)?;
        Ok(Fit::Done)
    }

    pub fn push(self, sink: &mut impl Sink, cell: &[u8], scratch: &mut Scratch) -> Result<Fit> {
        let (node, items) = (self.0.node, self.0.values());
        let start = sink.len(items.node);
        fit!(push_items(items, sink, cell, scratch));
        fit!(self.place(
            sink,
            start,
            repeat_n(sink.len(items.node) - start, 1),
            scratch
        ));
        bits::finish_row(sink, node, sink.len(node), true)?;
        Ok(Fit::Done)
    }

    pub fn push_nulls(
        self,
        sink: &mut impl Sink,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        fit!(self.place(
            sink,
            sink.len(self.0.values().node),
            repeat_n(0, count),
            scratch
        ));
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
        let items = self.0.values();
        let start = sink.len(items.node);
        let spans = rows.clone().map(|row| self.span(from, row));
        let sizes = spans.clone().map(|span| span.len());
        if start + sizes.clone().sum::<usize>() > self.1.max {
            return Ok(Fit::Full);
        }
        for run in joined(spans) {
            fit!(items.extend(sink, from, run, scratch));
        }
        fit!(self.place(sink, start, sizes, scratch));
        bits::finish_range(sink, self.0.node, from, rows, scratch)?;
        Ok(Fit::Done)
    }
}
