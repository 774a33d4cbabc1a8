//! An Arrow array, read as a column.

use std::ops::Range;

use arrow_array::Array;
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;

use super::int::Offsets;
use super::list::{ListViews, joined};
use super::record::Records;
use super::runs::Runs;
use super::shape::Layout;
use super::union::Unions;
use super::view::{VIEW_BYTES, Views};
use super::{Lane, Shape, Source};

/// A valid Arrow array of exactly its shape's type, sliced in any way.
pub(crate) struct Input {
    nodes: Vec<Node>,
}

struct Node {
    len: usize,
    /// Arrow's typed arrays slice their buffers, so only booleans and runs have an offset.
    offset: usize,
    nulls: Option<NullBuffer>,
    buffers: Vec<Buffer>,
}

impl Input {
    pub(crate) fn new(array: &dyn Array) -> Self {
        let mut input = Self {
            nodes: Vec::with_capacity(1),
        };
        input.add(array.to_data());
        input
    }

    fn add(&mut self, data: ArrayData) {
        let (_, len, nulls, offset, buffers, children) = data.into_parts();
        self.nodes.push(Node {
            len,
            offset,
            nulls,
            buffers,
        });
        children.into_iter().for_each(|child| self.add(child));
    }

    /// As [`Shape::cell`].
    #[inline]
    pub(crate) fn cell<'a>(
        &'a self,
        shape: &Shape,
        row: usize,
        spill: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        shape.cell(self, row, spill)
    }

    /// About what `rows` take when stored. Views and dense unions cost a pass over the rows.
    pub(crate) fn bytes(&self, shape: &Shape, rows: Range<usize>) -> usize {
        let (node, count) = (shape.node, rows.len());
        let values = |rows| self.bytes(shape.values(), rows);
        let children = |rows: Range<usize>| {
            shape
                .children
                .iter()
                .map(|child| self.bytes(child, rows.clone()))
                .sum()
        };
        let validity = self.nodes[node]
            .nulls
            .as_ref()
            .map_or(0, |_| count.div_ceil(8));
        let data: usize = match shape.layout {
            Layout::Null => 0,
            Layout::Bool => count.div_ceil(8),
            Layout::Fixed(width) => count * width,
            Layout::Bytes(int) => count * int.width + Offsets(node, int).span(self, rows).len(),
            Layout::View => count * VIEW_BYTES + Views(node).heap_bytes(self, rows),
            Layout::List(int) => count * int.width + values(Offsets(node, int).span(self, rows)),
            Layout::ListView(int) => {
                let spans = joined(rows.map(|row| ListViews(shape, int).span(self, row)));
                2 * count * int.width + spans.map(values).sum::<usize>()
            }
            Layout::FixedList(size) => children(Records(shape, size).span(rows)),
            Layout::Struct => children(rows),
            Layout::Union(ref variants) => {
                let unions = Unions(shape, variants);
                let parts = unions.children().flat_map(|(id, child)| {
                    unions
                        .spans(self, id, rows.clone())
                        .map(|span| self.bytes(child, span))
                });
                count * if variants.dense { 5 } else { 1 } + parts.sum::<usize>()
            }
            Layout::Dictionary(int) => {
                count * int.width + values(0..count.min(self.len(shape.values().node)))
            }
            Layout::Runs(int) => children(Runs(shape, int).span(self, rows)),
        };
        validity + data
    }
}

impl Source for Input {
    #[inline]
    fn len(&self, node: usize) -> usize {
        self.nodes[node].len
    }

    fn note(&self, _node: usize) -> u64 {
        0
    }

    #[inline]
    fn buffer(&self, node: usize, lane: Lane) -> &[u8] {
        let node = &self.nodes[node];
        let buffer = match lane {
            Lane::Validity => node.nulls.as_ref().map(NullBuffer::buffer),
            Lane::Values => node.buffers.first(),
            Lane::Extra => node.buffers.get(1),
        };
        buffer.map_or(&[], Buffer::as_slice)
    }

    #[inline]
    fn is_foreign(&self) -> bool {
        true
    }

    #[inline]
    fn origin(&self, node: usize, lane: Lane) -> usize {
        let node = &self.nodes[node];
        match lane {
            Lane::Validity => node.nulls.as_ref().map_or(0, NullBuffer::offset),
            Lane::Values | Lane::Extra => node.offset,
        }
    }

    #[inline]
    fn heap(&self, node: usize, index: usize) -> &[u8] {
        &self.nodes[node].buffers[1 + index]
    }
}
