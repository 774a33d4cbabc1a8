//! Packing many stored rows at once.

use super::reader::{Placed, Reader};
use crate::catalog::packed::Cells;
use crate::os::mapping::WordExt;
use crate::storage::block;

/// How many rows ahead their cells start loading, where rows are packed one by one.
const LOOK_AHEAD: usize = 8;

impl Reader<'_> {
    /// Appends the rows at `positions`, which ascend, to `bytes`.
    pub fn gather(&self, mut positions: &[u64], bytes: &mut Vec<u8>, spill: &mut Vec<u8>) {
        let layout = &self.definition.layout;
        if !layout.is_fixed() {
            for (at, &position) in positions.iter().enumerate() {
                if let Some(&later) = positions.get(at + LOOK_AHEAD) {
                    self.row(later).prefetch(false);
                }
                layout.pack(&self.row(position), bytes, spill);
            }
            return;
        }
        while let Some(&first) = positions.first() {
            let (placed, here) = (self.chunk_at(first), positions);
            let count = positions.partition_point(|&position| position < placed.end());
            positions = &positions[count..];
            self.gather_fixed(&placed, &here[..count], bytes, spill);
        }
    }

    /// A column at a time: the loop is then short enough for many cache misses to overlap.
    #[inline(never)]
    fn gather_fixed(
        &self,
        placed: &Placed,
        positions: &[u64],
        bytes: &mut Vec<u8>,
        spill: &mut Vec<u8>,
    ) {
        let (layout, start) = (&self.definition.layout, bytes.len());
        bytes.resize(start + positions.len() * layout.fixed_bytes, 0);
        let first = placed
            .index(placed.start)
            .wrapping_sub(placed.start as usize);
        for (index, column) in self.definition.columns.iter().enumerate() {
            let plain = placed.chunk.nodes[column.nodes.start].plain_values();
            let (Some(_), Some(slot), Some(values)) =
                (column.plain_width, layout.fixed_slot(index), plain)
            else {
                for (row, &position) in (start..).step_by(layout.fixed_bytes).zip(positions) {
                    let stored = placed.row(self.definition, position);
                    stored.with_cell(index, spill, |cell| layout.set(bytes, row, index, cell));
                }
                continue;
            };
            let values = block::contents(self.memory, values.get());
            let rows = bytes[start..].chunks_exact_mut(layout.fixed_bytes);
            slot.by_width(
                #[inline(always)]
                |slot| {
                    for (row, &position) in rows.zip(positions) {
                        let at = first.wrapping_add(position as usize) * slot.width;
                        slot.set(row, &values[at..at + slot.width]);
                    }
                },
            );
        }
    }
}
