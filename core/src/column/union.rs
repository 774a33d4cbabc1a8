//! Sparse and dense unions. A union has no validity: its nulls are nulls of a child.

use std::ops::Range;

use super::int::Int;
use super::list::joined;
use super::shape::Variants;
use super::storage::Target;
use super::{Fit, Lane, Scratch, Shape, Sink, Source, frame};
use crate::Result;

/// The type of a dense union's offsets.
const OFFSET: Int = Int::I32;

/// A union node.
#[derive(Clone, Copy)]
pub(super) struct Unions<'a>(pub &'a Shape, pub &'a Variants);

impl<'a> Unions<'a> {
    /// Each child with its type id.
    pub fn children(self) -> impl Iterator<Item = (u8, &'a Shape)> {
        self.1.ids.iter().copied().zip(&self.0.children)
    }

    fn id(self, source: &impl Source, row: usize) -> u8 {
        source.buffer(self.0.node, Lane::Values)[row]
    }

    /// Where the value of `row` lies in its child.
    fn slot(self, source: &impl Source, row: usize) -> usize {
        if self.1.dense {
            OFFSET.get(source.buffer(self.0.node, Lane::Extra), row)
        } else {
            row
        }
    }

    /// The rows of the child `id` that belong to `rows`.
    pub fn spans(
        self,
        source: &impl Source,
        id: u8,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> {
        let (all, chosen) = if self.1.dense {
            (0..0, rows)
        } else {
            (rows, 0..0)
        };
        let slots = chosen.filter(move |&row| self.id(source, row) == id);
        let slots = slots.map(move |row| self.slot(source, row));
        joined(std::iter::once(all).chain(slots.map(|slot| slot..slot + 1)))
    }

    pub fn append_value(self, source: &impl Source, row: usize, out: &mut Vec<u8>) {
        let chosen = self.id(source, row);
        out.push(chosen);
        if let Some((_, child)) = self.children().find(|&(id, _)| id == chosen) {
            frame::append(child, source, self.slot(source, row), out);
        }
    }

    pub fn push(self, sink: &mut impl Sink, cell: &[u8], scratch: &mut Scratch) -> Result<Fit> {
        let (&chosen, mut rest) = cell.split_first().ok_or_else(frame::malformed)?;
        let value = frame::take(&mut rest)?;
        frame::finish(rest)?;
        let (_, child) = self
            .children()
            .find(|&(id, _)| id == chosen)
            .ok_or_else(frame::malformed)?;
        fit!(child.push(sink, value, scratch));
        self.choose(sink, chosen, child, 1, scratch)
    }

    pub fn push_nulls(
        self,
        sink: &mut impl Sink,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let first = &self.0.children[0];
        fit!(first.try_push_nulls(sink, count, scratch));
        self.choose(sink, self.1.ids[0], first, count, scratch)
    }

    /// Adds rows for the last `count` values of `child`, whose type id is `chosen`.
    fn choose(
        self,
        sink: &mut impl Sink,
        chosen: u8,
        child: &Shape,
        count: usize,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, len) = (self.0.node, sink.len(self.0.node));
        if self.1.dense {
            let end = sink.len(child.node);
            if end > OFFSET.max {
                return Ok(Fit::Full);
            }
            OFFSET.set_all(
                sink,
                Target(node, Lane::Extra),
                len,
                end - count..end,
                scratch,
            )?;
        } else {
            for (_, other) in self.children().filter(|&(id, _)| id != chosen) {
                fit!(other.try_push_nulls(sink, count, scratch));
            }
        }
        let ids = scratch.stage();
        ids.resize(count, chosen);
        Target(node, Lane::Values).write(sink, len, ids)?;
        sink.set_len(node, len + count);
        Ok(Fit::Done)
    }

    pub fn extend(
        self,
        sink: &mut impl Sink,
        from: &impl Source,
        rows: Range<usize>,
        scratch: &mut Scratch,
    ) -> Result<Fit> {
        let (node, len) = (self.0.node, sink.len(self.0.node));
        let mut next_slot = [0; 128];
        for (id, child) in self.children() {
            next_slot[usize::from(id)] = sink.len(child.node);
            for span in self.spans(from, id, rows.clone()) {
                fit!(child.extend(sink, from, span, scratch));
            }
            if sink.len(child.node) > OFFSET.max {
                return Ok(Fit::Full);
            }
        }
        let ids = &from.buffer(node, Lane::Values)[rows];
        if self.1.dense {
            let slots = ids.iter().map(|&id| {
                next_slot[usize::from(id)] += 1;
                next_slot[usize::from(id)] - 1
            });
            OFFSET.set_all(sink, Target(node, Lane::Extra), len, slots, scratch)?;
        }
        Target(node, Lane::Values).write(sink, len, ids)?;
        sink.set_len(node, len + ids.len());
        Ok(Fit::Done)
    }

    /// A dense child may keep values from an append that failed. No row refers to them.
    pub fn truncate_children(self, sink: &mut impl Sink, len: usize) -> Result<()> {
        for (id, child) in self.children() {
            let keep = if self.1.dense {
                let first_gone = (len..sink.len(self.0.node)).find(|&row| self.id(sink, row) == id);
                first_gone.map_or(sink.len(child.node), |row| self.slot(sink, row))
            } else {
                len
            };
            child.truncate(sink, keep)?;
        }
        Ok(())
    }
}
