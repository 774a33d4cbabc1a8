//! Finding rows to remove from a sorted table that has no key.

use std::collections::HashMap;

use super::draft::Draft;
use super::plan::Plan;
use super::staged::Write;
use crate::catalog::definition::{Definition, WHOLE_ORDER};

impl Draft<'_, '_> {
    /// Plans to remove, for each write, one row that equals it in every column.
    pub(super) fn plan_removals_by_value<'w>(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        writes: impl Iterator<Item = &'w Write>,
        bytes: &mut Vec<u8>,
    ) {
        let (layout, spill) = (&definition.layout, &mut Vec::new());
        // Packed anew, since equal rows are equal bytes only if their cells were set in one order.
        let repack = |write: &Write| {
            let mut packed = Vec::new();
            layout.pack(&layout.row(&bytes[write.row..]), &mut packed, spill);
            packed
        };
        let mut rows: Vec<_> = writes.map(repack).collect();
        let order = |a: &Vec<u8>, b: &Vec<u8>| {
            definition.compare(&layout.row(a), layout.row(b), WHOLE_ORDER, &mut Vec::new())
        };
        rows.sort_unstable_by(order);

        let (reader, mut stored) = (self.reader(definition), Vec::new());
        for ties in rows.chunk_by(|a, b| order(a, b).is_eq()) {
            let mut wanted = HashMap::<&[u8], usize>::new();
            ties.iter()
                .for_each(|row| *wanted.entry(row).or_default() += 1);
            let (first, mut missing) = (layout.row(&ties[0]), ties.len());
            let start = reader.position_of(first, spill);
            for (position, row) in (start..).zip(reader.rows(start..reader.rows)) {
                if missing == 0 || definition.compare(&row, first, WHOLE_ORDER, spill).is_ne() {
                    break;
                }
                stored.clear();
                layout.pack(&row, &mut stored, spill);
                if let Some(count @ 1..) = wanted.get_mut(&stored[..]) {
                    (*count, missing) = (*count - 1, missing - 1);
                    self.plan_removal(plan, &row, position, bytes);
                }
            }
        }
    }
}
