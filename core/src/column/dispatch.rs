//! The operations on a column, each handed to the module of the node's layout.

use std::ops::Range;

use super::bytes::Bytes;
use super::dictionary::Dictionary;
use super::fixed::{Bools, Fixed};
use super::int::Offsets;
use super::list::{ListViews, Lists};
use super::record::Records;
use super::runs::Runs;
use super::shape::Layout;
use super::union::Unions;
use super::view::{VIEW_BYTES, Views};
use super::{Fit, Scratch, Shape, Sink, Source, bits, frame};
use crate::Result;
use crate::error::invalid;

#[inline]
fn done((): ()) -> Fit {
    Fit::Done
}

impl Shape {
    /// The cell of `row`. Only nested cells are built in `spill`; others borrow from the source.
    #[inline]
    pub(crate) fn cell<'a>(
        &self,
        source: &'a impl Source,
        row: usize,
        spill: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        let node = self.node;
        let valid = || bits::is_valid(source, node, row);
        match self.layout {
            Layout::Fixed(width) => valid().then(|| Fixed(node, width).value(source, row)),
            Layout::Bytes(int) => valid().then(|| Bytes(node, int).value(source, row)),
            Layout::View => valid().then(|| Views(node).value(source, row)),
            Layout::Bool => valid().then(|| Bools(node).value(source, row)),
            Layout::Null => None,
            _ => self.general_cell(source, row, spill),
        }
    }

    #[inline(never)]
    fn general_cell<'a>(
        &self,
        source: &'a impl Source,
        row: usize,
        spill: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        let value = match self.layout {
            Layout::Dictionary(int) => Dictionary(self, int).entry(source, row)?,
            Layout::Runs(int) => Runs(self, int).find(source, row),
            _ => {
                spill.clear();
                return self.append_cell(source, row, spill).then_some(spill);
            }
        };
        self.values().cell(source, value, spill)
    }

    /// Appends the cell of `row` to `out`. False for null.
    pub(super) fn append_cell(&self, source: &impl Source, row: usize, out: &mut Vec<u8>) -> bool {
        let node = self.node;
        if !bits::is_valid(source, node, row) {
            return false;
        }
        let mut append_items = |items: Range<usize>| {
            items.for_each(|item| frame::append(self.values(), source, item, out));
        };
        match self.layout {
            Layout::Null => return false,
            Layout::Bool => out.extend_from_slice(Bools(node).value(source, row)),
            Layout::Fixed(width) => out.extend_from_slice(Fixed(node, width).value(source, row)),
            Layout::Bytes(int) => out.extend_from_slice(Bytes(node, int).value(source, row)),
            Layout::View => out.extend_from_slice(Views(node).value(source, row)),
            Layout::List(int) => append_items(Offsets(node, int).span(source, row..row + 1)),
            Layout::ListView(int) => append_items(ListViews(self, int).span(source, row)),
            Layout::FixedList(size) => Records(self, size).append_value(source, row, out),
            Layout::Struct => Records(self, 1).append_value(source, row, out),
            Layout::Union(ref variants) => Unions(self, variants).append_value(source, row, out),
            Layout::Dictionary(int) => {
                let entry = Dictionary(self, int).entry(source, row);
                return entry.is_some_and(|entry| self.values().append_cell(source, entry, out));
            }
            Layout::Runs(int) => {
                return self
                    .values()
                    .append_cell(source, Runs(self, int).find(source, row), out);
            }
        }
        true
    }

    /// Appends one row. [`Fit::Full`] if indices, run ends or offsets are exhausted, or if a view
    /// heap or a dictionary would grow although it is mostly dead.
    #[inline]
    pub(crate) fn push(
        &self,
        sink: &mut impl Sink,
        cell: Option<&[u8]>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        match self.layout {
            // With the commonest width a constant, the copy needs no call.
            Layout::Fixed(8) => Fixed(self.node, 8).push(sink, cell).map(done),
            _ => self.push_any(sink, cell, scratch),
        }
    }

    #[inline(never)]
    fn push_any(
        &self,
        sink: &mut impl Sink,
        cell: Option<&[u8]>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let node = self.node;
        match (&self.layout, cell) {
            (&Layout::Fixed(width), _) => Fixed(node, width).push(sink, cell).map(done),
            (Layout::Bool, _) => Bools(node).push(sink, cell).map(done),
            (&Layout::Bytes(int), _) => Bytes(node, int).push(sink, cell),
            (Layout::View, _) => Views(node).push(sink, cell),
            (&Layout::Dictionary(int), _) => {
                Dictionary(self, int).set(sink, sink.len(node), cell, scratch)
            }
            (&Layout::Runs(int), _) => Runs(self, int).push(sink, cell, 1, scratch),
            (_, None) => self.try_push_nulls(sink, 1, scratch),
            (Layout::Null, Some(_)) => Err(frame::malformed()),
            (&Layout::List(int), Some(cell)) => Lists(self, int).push(sink, cell, scratch),
            (&Layout::ListView(int), Some(cell)) => ListViews(self, int).push(sink, cell, scratch),
            (&Layout::FixedList(size), Some(cell)) => Records(self, size).push(sink, cell, scratch),
            (Layout::Struct, Some(cell)) => Records(self, 1).push(sink, cell, scratch),
            (Layout::Union(variants), Some(cell)) => {
                Unions(self, variants).push(sink, cell, scratch)
            }
        }
    }

    /// Ends the append of `count` values of fixed width, which the caller has put in place.
    pub(crate) fn finish_values(&self, sink: &mut impl Sink, count: usize) -> Result<()> {
        bits::finish_values(sink, self.node, count)
    }

    /// Appends `count` nulls. Refused if run ends cannot count that far.
    pub(crate) fn push_nulls(
        &self,
        sink: &mut impl Sink,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let len = sink.len(self.node);
        if self.try_push_nulls(sink, count, scratch)? == Fit::Full {
            self.truncate(sink, len)?;
            return Err(invalid!(
                "{} rows do not fit one array of {}",
                len + count,
                self.data_type
            ));
        }
        Ok(())
    }

    /// Appends `count` nulls, or is [`Fit::Full`] where [`Shape::push_nulls`] refuses.
    pub(crate) fn try_push_nulls(
        &self,
        sink: &mut impl Sink,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, len) = (self.node, sink.len(self.node));
        if count == 0 {
            return Ok(Fit::Done);
        }
        match self.layout {
            Layout::Null => {
                sink.set_len(node, len + count);
                Ok(Fit::Done)
            }
            Layout::Bool => Bools(node).push_nulls(sink, count).map(done),
            Layout::Fixed(width) => Fixed(node, width).push_nulls(sink, count).map(done),
            Layout::View => Fixed(node, VIEW_BYTES).push_nulls(sink, count).map(done),
            Layout::Dictionary(int) => Dictionary(self, int)
                .indices()
                .push_nulls(sink, count)
                .map(done),
            Layout::Bytes(int) | Layout::List(int) => {
                Offsets(node, int).pad(sink, len, count, scratch)?;
                bits::finish_nulls(sink, node, count).map(done)
            }
            Layout::ListView(int) => ListViews(self, int).push_nulls(sink, count, scratch),
            Layout::FixedList(size) => Records(self, size).push_nulls(sink, count, scratch),
            Layout::Struct => Records(self, 1).push_nulls(sink, count, scratch),
            Layout::Union(ref variants) => Unions(self, variants).push_nulls(sink, count, scratch),
            Layout::Runs(int) => Runs(self, int).push(sink, None, count, scratch),
        }
    }

    /// Appends `rows` of another column of this type, in amortised time proportional to them.
    /// [`Fit::Full`] if indices, run ends or offsets are exhausted.
    pub(crate) fn extend(
        &self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let node = self.node;
        match self.layout {
            Layout::Null => self.try_push_nulls(sink, rows.len(), scratch),
            Layout::Bool => Bools(node).extend(sink, from, rows, scratch).map(done),
            Layout::Fixed(width) => Fixed(node, width)
                .extend(sink, from, rows, scratch)
                .map(done),
            Layout::Bytes(int) => Bytes(node, int).extend(sink, from, rows, scratch),
            Layout::View => Views(node).extend(sink, from, rows, scratch),
            Layout::List(int) => Lists(self, int).extend(sink, from, rows, scratch),
            Layout::ListView(int) => ListViews(self, int).extend(sink, from, rows, scratch),
            Layout::FixedList(size) => Records(self, size).extend(sink, from, rows, scratch),
            Layout::Struct => Records(self, 1).extend(sink, from, rows, scratch),
            Layout::Union(ref variants) => Unions(self, variants).extend(sink, from, rows, scratch),
            Layout::Dictionary(int) => Dictionary(self, int).extend(sink, from, rows, scratch),
            Layout::Runs(int) => Runs(self, int).extend(sink, from, rows, scratch),
        }
    }

    /// Changes one row where it lies. [`Fit::Full`], with nothing changed, if the column must be
    /// rewritten instead: for a string of another length, another nested value, a view heap or
    /// dictionary that is mostly dead, or exhausted indices.
    #[inline]
    pub(crate) fn overwrite(
        &self,
        sink: &mut impl Sink,
        row: usize,
        cell: Option<&[u8]>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        match self.layout {
            Layout::Fixed(8) => Fixed(self.node, 8).overwrite(sink, row, cell).map(done),
            _ => self.overwrite_any(sink, row, cell, scratch),
        }
    }

    #[inline(never)]
    fn overwrite_any(
        &self,
        sink: &mut impl Sink,
        row: usize,
        cell: Option<&[u8]>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        match self.layout {
            Layout::Fixed(width) => Fixed(self.node, width).overwrite(sink, row, cell).map(done),
            Layout::Bool => Bools(self.node).overwrite(sink, row, cell).map(done),
            Layout::Bytes(int) => Bytes(self.node, int).overwrite(sink, row, cell),
            Layout::View => Views(self.node).overwrite(sink, row, cell),
            Layout::Dictionary(int) => Dictionary(self, int).set(sink, row, cell, scratch),
            _ if self.cell(sink, row, &mut scratch.spills[0]) == cell => Ok(Fit::Done),
            _ => Ok(Fit::Full),
        }
    }

    /// Keeps the first `len` rows, and drops what an append that did not fit left behind.
    pub(crate) fn truncate(&self, sink: &mut impl Sink, len: usize) -> Result<()> {
        let (node, len) = (self.node, len.min(sink.len(self.node)));
        match self.layout {
            Layout::Null | Layout::Bool | Layout::Fixed(_) | Layout::Bytes(_) => {}
            Layout::View => Views(node).release(sink, len),
            Layout::List(int) => self
                .values()
                .truncate(sink, Offsets(node, int).end(sink, len))?,
            Layout::ListView(int) => self
                .values()
                .truncate(sink, ListViews(self, int).end(sink, len))?,
            Layout::FixedList(size) => Records(self, size).truncate_children(sink, len)?,
            Layout::Struct => Records(self, 1).truncate_children(sink, len)?,
            Layout::Union(ref variants) => Unions(self, variants).truncate_children(sink, len)?,
            Layout::Dictionary(int) => Dictionary(self, int).truncate_children(sink, len)?,
            Layout::Runs(int) => Runs(self, int).truncate_children(sink, len)?,
        }
        if len < sink.len(node) {
            sink.set_len(node, len);
        }
        Ok(())
    }
}
