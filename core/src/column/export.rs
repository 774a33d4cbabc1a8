//! A stored column as an Arrow array over the same memory.

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType;

use super::int::{Int, Offsets};
use super::list::ListViews;
use super::runs::Runs;
use super::shape::Layout;
use super::view::{Heap, VIEW_BYTES};
use super::{Lane, Shape, Source};
use crate::error::corrupt;
use crate::{Error, Result};

/// The strictest alignment that Arrow asks of a buffer.
const MAX_ALIGNMENT: usize = 16;

impl Shape {
    /// The column as an array. `buffer(node, lane, bytes)` hands out the first `bytes` of a buffer,
    /// aligned to 16. Lengths are checked, but not each row.
    pub(crate) fn array(
        &self,
        source: &impl Source,
        buffer: &dyn Fn(usize, Lane, usize) -> Buffer,
    ) -> Result<ArrayRef> {
        Export {
            source,
            share: buffer,
        }
        .node(self, source.len(self.node))
        .map(make_array)
    }
}

struct Export<'a, S> {
    source: &'a S,
    share: &'a dyn Fn(usize, Lane, usize) -> Buffer,
}

#[cold]
fn damaged(what: &str) -> Error {
    corrupt!("a stored column is damaged: {what}")
}

impl<S: Source> Export<'_, S> {
    /// The first `len` rows of a node.
    fn node(&self, shape: &Shape, len: usize) -> Result<ArrayData> {
        if len > self.source.len(shape.node) || len > i64::MAX as usize {
            return Err(damaged("its nodes disagree about their lengths"));
        }
        let nulls = self.nulls(shape, len)?;
        let buffers = self.buffers(shape, len)?;
        let mut children = Vec::with_capacity(shape.children.len());
        for child in &shape.children {
            children.push(self.node(child, self.child_len(shape, child, len))?);
        }
        if let Layout::Runs(int) = shape.layout {
            let last = children[0].len().checked_sub(1);
            if last.map_or(0, |last| Runs(shape, int).end(self.source, last)) < len {
                return Err(damaged("its runs end before its last row"));
            }
        }
        let builder = ArrayData::builder(shape.data_type.clone())
            .len(len)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children);
        // SAFETY: the buffers and children suit the type, and their lengths and alignment were
        // checked above. What they hold (offsets, indices, UTF-8) was written by this module from
        // valid arrays and cells. Whoever may write a table's file is trusted not to change it.
        Ok(unsafe { builder.build_unchecked() })
    }

    fn nulls(&self, shape: &Shape, len: usize) -> Result<Option<NullBuffer>> {
        if matches!(
            shape.layout,
            Layout::Null | Layout::Union(_) | Layout::Runs(_)
        ) || self.source.buffer(shape.node, Lane::Validity).is_empty()
        {
            return Ok(None);
        }
        let bitmap = self.items(shape.node, Lane::Validity, len.div_ceil(8), 1)?;
        Ok(Some(NullBuffer::new(BooleanBuffer::new(bitmap, 0, len))))
    }

    fn buffers(&self, shape: &Shape, len: usize) -> Result<Vec<Buffer>> {
        let node = shape.node;
        let values = |count, width| self.items(node, Lane::Values, count, width);
        let extra = |count, width| self.items(node, Lane::Extra, count, width);
        let offsets = |int: Int| match len {
            0 => Ok(Buffer::from_vec(vec![0_i64]).slice_with_length(0, int.width)),
            _ => values(len + 1, int.width),
        };
        Ok(match shape.layout {
            Layout::Null | Layout::FixedList(_) | Layout::Struct | Layout::Runs(_) => Vec::new(),
            Layout::Bool => vec![values(len.div_ceil(8), 1)?],
            Layout::Fixed(width) => match shape.data_type {
                DataType::FixedSizeBinary(_) => vec![values(len.saturating_mul(width), 1)?],
                _ => vec![values(len, width)?],
            },
            Layout::Dictionary(int) => vec![values(len, int.width)?],
            Layout::Bytes(int) => vec![
                offsets(int)?,
                extra(Offsets(node, int).end(self.source, len), 1)?,
            ],
            Layout::View => match Heap::of(self.source, node).used {
                0 => vec![values(len, VIEW_BYTES)?],
                used => vec![values(len, VIEW_BYTES)?, extra(used, 1)?],
            },
            Layout::List(int) => vec![offsets(int)?],
            Layout::ListView(int) => vec![values(len, int.width)?, extra(len, int.width)?],
            Layout::Union(ref variants) if variants.dense => {
                vec![values(len, 1)?, extra(len, Int::I32.width)?]
            }
            Layout::Union(_) => vec![values(len, 1)?],
        })
    }

    /// The rows of `child` that the first `len` rows of `parent` need. Reads the parent's buffers,
    /// so their lengths must have been checked.
    fn child_len(&self, parent: &Shape, child: &Shape, len: usize) -> usize {
        match parent.layout {
            Layout::List(int) => Offsets(parent.node, int).end(self.source, len),
            Layout::ListView(int) => ListViews(parent, int).end(self.source, len),
            Layout::FixedList(size) => len.saturating_mul(size),
            Layout::Runs(_) => self.source.len(parent.children[0].node),
            Layout::Dictionary(_) => self.source.len(child.node),
            Layout::Union(ref variants) if variants.dense => self.source.len(child.node),
            _ => len,
        }
    }

    /// The first `count` items of a buffer, whose `width` is a power of two.
    fn items(&self, node: usize, lane: Lane, count: usize, width: usize) -> Result<Buffer> {
        let bytes = count.saturating_mul(width);
        if bytes == 0 {
            return Ok(Buffer::default());
        }
        if bytes > self.source.buffer(node, lane).len() {
            return Err(damaged("a buffer is too short"));
        }
        let buffer = (self.share)(node, lane, bytes);
        if buffer.len() != bytes
            || !buffer
                .as_ptr()
                .addr()
                .is_multiple_of(width.min(MAX_ALIGNMENT))
        {
            return Err(damaged("a buffer is out of place"));
        }
        Ok(buffer)
    }
}
