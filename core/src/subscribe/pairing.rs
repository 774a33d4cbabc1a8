//! From a net edit to an update: a row that is removed and added under one key is modified.

use hashbrown::HashTable;

use super::edit::Run;
use super::merge::{Merge, integer_key};
use super::update::{Part, Update};
use crate::buffers::recycle;
use crate::catalog::definition::Definition;
use crate::catalog::packed::PackedRow;
use crate::read::rows::Origin;
use crate::read::selection::Projection;

const NONE: usize = usize::MAX;

#[derive(Default)]
pub(super) struct Pairing {
    /// For each added row, the removed row with its key.
    partners: Vec<usize>,
    is_paired: Vec<bool>,
    by_key: HashTable<usize>,
    /// Seeds the hash of keys.
    pub seed: u64,
}

impl Pairing {
    /// Fills the parts of `update`, which is empty.
    #[inline]
    pub fn fill(&mut self, update: &mut Update, merge: &mut Merge, projection: &Projection) {
        let definition = &*projection.definition;
        if definition.key().is_empty()
            || merge.edit.removed.is_empty()
            || merge.edit.added.is_empty()
        {
            merge
                .edit
                .removed
                .iter()
                .for_each(|run| push(&mut update.removed, run, definition, &merge.bytes));
            merge
                .edit
                .added
                .iter()
                .for_each(|run| push(&mut update.added, run, definition, &merge.bytes));
            return;
        }
        let mut edit = std::mem::take(&mut merge.edit);
        merge.copy_out(definition, &mut edit.removed, u64::MAX);
        merge.copy_out(definition, &mut edit.added, u64::MAX);
        merge.edit = edit;
        self.find_partners(merge, definition);

        let (removed, bytes) = (&merge.edit.removed, &merge.bytes);
        // A shift changes the key of a row without modifying it.
        let compared = projection
            .columns()
            .enumerate()
            .filter(|&(_, column)| !definition.columns[column].is_key);
        let mut last_unmoved = None;
        for ((rank, new), &partner) in (0..).zip(&merge.edit.added).zip(&self.partners) {
            let Some(old) = removed.get(partner) else {
                push(&mut update.added, new, definition, bytes);
                continue;
            };
            let (before, after) = (
                row_of(old, definition, bytes),
                row_of(new, definition, bytes),
            );
            let mut changed = false;
            for (index, _) in compared
                .clone()
                .filter(|&(_, column)| !before.same_in(after, column))
            {
                (update.is_modified[index], changed) = (true, true);
            }
            // It has kept its place if it lies between the same untouched rows as before.
            let stayed = old.position - partner as u64 == new.position - rank
                && last_unmoved < Some(partner);
            if changed || update.has_positions && !stayed {
                push(&mut update.previous, old, definition, bytes);
                push(&mut update.modified, new, definition, bytes);
            } else {
                last_unmoved = Some(partner);
            }
        }
        for (run, _) in removed
            .iter()
            .zip(&self.is_paired)
            .filter(|(_, is_paired)| !**is_paired)
        {
            push(&mut update.removed, run, definition, bytes);
        }
    }

    #[inline]
    fn find_partners(&mut self, merge: &Merge, definition: &Definition) {
        let (removed, added) = (&merge.edit.removed, &merge.edit.added);
        let row = |run| row_of(run, definition, &merge.bytes);
        let spill = &mut Vec::new();
        recycle(&mut self.partners);
        recycle(&mut self.is_paired);
        self.partners.resize(added.len(), NONE);
        self.is_paired.resize(removed.len(), false);

        // Rows that stay where they are come in the same order on both sides.
        let shifted = !merge.keys.is_identity();
        let mut in_step = 0;
        while !shifted
            && let (Some(old), Some(new)) = (removed.get(in_step), added.get(in_step))
            && definition.same_key(&row(old), row(new), spill)
        {
            (self.partners[in_step], self.is_paired[in_step]) = (in_step, true);
            in_step += 1;
        }
        if in_step == removed.len() || in_step == added.len() {
            return;
        }

        let key_now = |old| merge.keys.forward(integer_key(definition, &row(old)));
        let spread =
            |bits: u64| bits.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32) ^ bits << 32;
        let hash = |run, is_old| match shifted {
            true if is_old => spread(key_now(run).unwrap_or_default() as u64),
            true => spread(integer_key(definition, &row(run)) as u64),
            false => spread(
                definition
                    .hash_key(&row(run), self.seed, &mut Vec::new())
                    .into(),
            ),
        };
        // Clearing costs its capacity, so a large one is not kept.
        if self.by_key.capacity() > 1 << 14 {
            self.by_key = HashTable::new();
        }
        self.by_key.clear();
        self.by_key.reserve(removed.len() - in_step, |_| 0);
        for (index, old) in removed.iter().enumerate().skip(in_step) {
            self.by_key
                .insert_unique(hash(old, true), index, |&other| hash(&removed[other], true));
        }
        for (partner, new) in self.partners.iter_mut().zip(added).skip(in_step) {
            let same = |&old: &usize| match shifted {
                true => key_now(&removed[old]) == Some(integer_key(definition, &row(new))),
                false => definition.same_key(&row(&removed[old]), row(new), spill),
            };
            if let Some(&old) = self.by_key.find(hash(new, false), same) {
                (*partner, self.is_paired[old]) = (old, true);
            }
        }
    }
}

#[inline]
fn row_of<'a>(run: &Run, definition: &'a Definition, bytes: &'a [u8]) -> PackedRow<'a> {
    let Origin::Packed(offset) = run.origin else {
        unreachable!("rows are copied out before they are paired")
    };
    definition.layout.row(&bytes[offset..])
}

#[inline]
fn push(part: &mut Part, run: &Run, definition: &Definition, bytes: &[u8]) {
    match &run.origin {
        Origin::Packed(offset) => part
            .rows
            .push_packed(definition.layout.row(&bytes[*offset..])),
        Origin::Stored(pin, first) => part.rows.push_stored(pin, *first..first + run.len),
    }
    part.places.push((run.position..run.end(), run.expired));
}
