//! A column in private memory.

use arrow_array::ArrayRef;
use arrow_buffer::{Buffer, MutableBuffer};

use super::{Fit, Lane, Scratch, Shape, Sink, Source};
use crate::Result;
use crate::error::invalid;

/// A sink on the heap, with buffers aligned as Arrow needs.
pub(super) struct Memory {
    nodes: Vec<Node<MutableBuffer>>,
    stamps: u64,
}

#[derive(Default)]
struct Node<B> {
    len: usize,
    note: u64,
    lanes: [B; 3],
}

/// A [`Memory`] whose buffers can be shared.
struct Frozen {
    nodes: Vec<Node<Buffer>>,
}

impl Memory {
    /// An empty column. Stamps start anew, so it needs a [`Scratch`] of its own.
    pub fn new(shape: &Shape) -> Self {
        Self {
            nodes: (0..shape.nodes()).map(|_| Node::default()).collect(),
            stamps: 0,
        }
    }

    pub fn into_array(self, shape: &Shape) -> Result<ArrayRef> {
        let freeze = |Node { len, note, lanes }: Node<MutableBuffer>| Node {
            len,
            note,
            lanes: lanes.map(Buffer::from),
        };
        let frozen = Frozen {
            nodes: self.nodes.into_iter().map(freeze).collect(),
        };
        shape.array(&frozen, &|node, lane, bytes| {
            frozen.nodes[node].lanes[lane as usize].slice_with_length(0, bytes)
        })
    }
}

macro_rules! read_nodes {
    ($($column:ty),*) => {$(
        impl Source for $column {
            #[inline]
            fn len(&self, node: usize) -> usize {
                self.nodes[node].len
            }

            #[inline]
            fn note(&self, node: usize) -> u64 {
                self.nodes[node].note
            }

            #[inline]
            fn buffer(&self, node: usize, lane: Lane) -> &[u8] {
                &self.nodes[node].lanes[lane as usize]
            }
        }
    )*};
}
read_nodes!(Memory, Frozen);

impl Sink for Memory {
    #[inline]
    fn set_len(&mut self, node: usize, len: usize) {
        self.nodes[node].len = len;
    }

    #[inline]
    fn set_note(&mut self, node: usize, note: u64) {
        self.nodes[node].note = note;
    }

    fn reserve(&mut self, node: usize, lane: Lane, bytes: usize) -> Result<()> {
        let buffer = &mut self.nodes[node].lanes[lane as usize];
        buffer.reserve(bytes.saturating_sub(buffer.len()));
        Ok(())
    }

    #[inline]
    fn write(&mut self, node: usize, lane: Lane, at: usize, bytes: &[u8]) -> Result<()> {
        let buffer = &mut self.nodes[node].lanes[lane as usize];
        if let Some(old) = buffer[at..].get_mut(..bytes.len()) {
            old.copy_from_slice(bytes);
        } else {
            buffer.truncate(at);
            buffer.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn fresh_stamp(&mut self) -> u64 {
        self.stamps += 1;
        self.stamps
    }
}

impl Shape {
    /// A private array of `cells`. It stops short, after at least one row, where offsets, indices
    /// or run ends would overflow.
    pub(crate) fn array_of_cells<'a>(
        &self,
        cells: impl Iterator<Item = Option<&'a [u8]>>,
    ) -> Result<ArrayRef> {
        let (mut column, mut scratch) = (Memory::new(self), Scratch::default());
        for (row, cell) in cells.enumerate() {
            if self.push(&mut column, cell, &mut scratch)? == Fit::Full {
                if row == 0 {
                    return Err(invalid!(
                        "a value is too large for an array of {}",
                        self.data_type
                    ));
                }
                self.truncate(&mut column, row)?;
                break;
            }
        }
        column.into_array(self)
    }
}
