//! Finding rows: by key through the index, and by binary search in a sorted table.

use super::reader::{Placed, Reader, StoredRow, column_of};
use crate::catalog::definition::{TableKind, WHOLE_ORDER};
use crate::catalog::packed::PackedRow;
use crate::column::{Lane, Source};
use crate::storage::chunk::Chunk;
use crate::storage::index::Index;
use crate::storage::root::Root;

/// In the list of chunks by id, a free id holds the next free one, marked by a low bit that no
/// offset has.
pub(crate) const FREE_ID: u64 = 1;

impl<'a> Reader<'a> {
    /// The row with the key of `key`, and its position if the search came by it.
    #[inline]
    pub fn find(
        &self,
        root: &Root,
        key: PackedRow,
        hash: u32,
        spill: &mut Vec<u8>,
    ) -> Option<(StoredRow<'a>, Option<u64>)> {
        let definition = self.definition;
        let at = |position, spill: &mut Vec<u8>| {
            let row = (position < self.rows).then(|| self.row(position))?;
            // The other cells are wanted next, and their cache misses can overlap the key's.
            row.prefetch(self.memory.is_writable());
            definition
                .same_key(&row, key, spill)
                .then_some((row, Some(position)))
        };
        if !definition.is_indexed {
            return at(self.position_of(key, spill), spill);
        }
        let mut candidates = Index::at(self.memory, root.index)
            .hints(hash)
            .candidates(hash);
        if definition.kind == TableKind::Keyed {
            return candidates.find_map(|position| at(position, spill));
        }
        let ids = root.chunks_by_id.span(self.memory);
        candidates.filter(|&id| id < ids).find_map(|id| {
            let offset = root.chunks_by_id.find(self.memory, id).0.value;
            let chunk = (offset & FREE_ID == 0)
                .then(|| Chunk::at(self.memory, offset, definition.nodes))?;
            Some((self.scan(chunk, key, spill)?, None))
        })
    }

    fn scan(&self, chunk: Chunk<'a>, key: PackedRow, spill: &mut Vec<u8>) -> Option<StoredRow<'a>> {
        let (definition, first) = (self.definition, self.definition.key()[0]);
        let source = column_of(chunk, definition, first);
        let check = |index| {
            let row = StoredRow {
                chunk,
                definition,
                index,
            };
            definition.same_key(&row, key, spill).then_some(row)
        };
        let wanted = key.cell(first).and_then(<[u8]>::as_array::<8>);
        if let (Some(8), Some(wanted)) = (definition.columns[first].plain_width, wanted) {
            let (cells, _) = source.buffer(0, Lane::Values).as_chunks::<8>();
            let cells = cells[..source.len(0)].iter().enumerate();
            return cells
                .filter(|(_, cell)| *cell == wanted)
                .map(|(index, _)| index)
                .find_map(check);
        }
        (0..source.len(0)).find_map(check)
    }

    /// The position of the first row that does not sort before `row`.
    pub fn position_of(&self, row: PackedRow, spill: &mut Vec<u8>) -> u64 {
        self.partition_point(0, |it| {
            self.definition.compare(it, row, WHOLE_ORDER, spill).is_lt()
        })
    }

    /// The first position from `low` on whose row is not `before`.
    pub fn partition_point(&self, mut low: u64, mut before: impl FnMut(&StoredRow) -> bool) -> u64 {
        let mut high = self.rows;
        // Rows often arrive in order.
        if low == high || before(&self.row(high - 1)) {
            return high;
        }
        let mut near: Option<Placed> = None;
        while low < high {
            let middle = low.midpoint(high);
            let placed = near.filter(|placed| (placed.start..placed.end()).contains(&middle));
            let placed = near.insert(placed.unwrap_or_else(|| self.chunk_at(middle)));
            if before(&placed.row(self.definition, middle)) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}
