//! The net change of any number of steps.

use std::collections::HashSet;

use super::edit::{Edit, Run};
use super::key_map::KeyMap;
use crate::buffers::recycle;
use crate::catalog::definition::Definition;
use crate::catalog::packed::{Cells, PackedRow, integer};
use crate::read::rows::Origin;
use crate::record::{Fate, Shift};

#[derive(Default)]
pub(super) struct Merge {
    /// The records as they were read. Packed runs point into them.
    pub bytes: Vec<u8>,
    /// The step being read; after `settle`, the net edit. Removed rows have their first keys, and
    /// added rows their last.
    pub edit: Edit,
    /// Earlier steps, merged in pairs of about one size so that no row is handled often.
    earlier: Vec<Edit>,
    pub keys: KeyMap,
    /// Keys whose last removal was an expiry, which a merge would otherwise lose.
    expired: HashSet<Vec<u8>>,
    /// How long `bytes` was when it last held only rows that matter.
    compacted_len: usize,
    /// The runs so far that were left in the table, each under a pin.
    pub pins: usize,
}

impl Merge {
    #[inline]
    pub fn clear(&mut self) {
        recycle(&mut self.bytes);
        self.edit.clear();
        self.earlier.clear();
        self.keys.clear();
        if !self.expired.is_empty() {
            self.expired = HashSet::new();
        }
        (self.compacted_len, self.pins) = (0, 0);
    }

    /// About what it holds. Pins are scarce, so each counts for much.
    pub fn held_bytes(&self) -> usize {
        self.bytes.len() + (self.pins << 20)
    }

    #[inline]
    pub fn add(edit: &mut Edit, fate: Fate, run: Run) {
        if fate == Fate::Added {
            edit.added.push(run)
        } else {
            edit.removed.push(run)
        }
    }

    /// Ends the step being read, because another follows.
    #[inline]
    pub fn end_step(&mut self, definition: &Definition) {
        if self.edit.runs() == 0 {
            return;
        }
        self.prepare_step(definition);
        let mut edit = std::mem::take(&mut self.edit);
        while let Some(before) = self
            .earlier
            .pop_if(|before| before.runs() <= 2 * edit.runs())
        {
            edit = before.then(&edit);
        }
        self.earlier.push(edit);
    }

    fn prepare_step(&mut self, definition: &Definition) {
        self.edit.sort();
        if definition.key().is_empty() {
            return;
        }
        let mut removed = std::mem::take(&mut self.edit.removed);
        self.unshift(definition, &mut removed);
        for run in &removed {
            if let (Origin::Packed(offset), true) =
                (&run.origin, run.expired || !self.expired.is_empty())
            {
                let key = key_bytes(definition, definition.layout.row(&self.bytes[*offset..]));
                match run.expired {
                    true => self.expired.insert(key),
                    false => self.expired.remove(&key),
                };
            }
        }
        self.edit.removed = removed;
    }

    /// Leaves the net change of all steps in `edit`.
    #[inline]
    pub fn settle(&mut self, definition: &Definition) {
        if self.earlier.is_empty() && self.keys.is_identity() {
            return self.edit.sort();
        }
        self.collapse(definition);
        self.edit = self.earlier.pop().unwrap_or_default();
        for run in self
            .edit
            .removed
            .iter_mut()
            .filter(|_| !self.expired.is_empty())
        {
            if let Origin::Packed(offset) = run.origin {
                run.expired = self.expired.contains(&key_bytes(
                    definition,
                    definition.layout.row(&self.bytes[offset..]),
                ));
            }
        }
    }

    fn collapse(&mut self, definition: &Definition) {
        self.end_step(definition);
        let net = self
            .earlier
            .drain(..)
            .rev()
            .reduce(|after, before| before.then(&after));
        self.earlier.extend(net);
    }

    pub fn shift(&mut self, definition: &Definition, shift: Shift) {
        self.collapse(definition);
        self.keys.then(shift);
        if let Some(mut net) = self.earlier.pop() {
            let moved = |key| {
                (shift.first..=shift.last)
                    .contains(&key)
                    .then_some(key + shift.by)
            };
            self.rekey(definition, &mut net.added, moved);
            self.earlier.push(net);
        }
    }

    /// Gives rows the keys that they had before any shift.
    pub fn unshift(&mut self, definition: &Definition, runs: &mut Vec<Run>) {
        if !self.keys.is_identity() {
            let keys = std::mem::take(&mut self.keys);
            self.rekey(definition, runs, |key| keys.backward(key));
            self.keys = keys;
        }
    }

    fn rekey(
        &mut self,
        definition: &Definition,
        runs: &mut Vec<Run>,
        map: impl Fn(i128) -> Option<i128>,
    ) {
        self.copy_out(definition, runs, u64::MAX);
        let (layout, column) = (&definition.layout, definition.key()[0]);
        for run in runs {
            let Origin::Packed(offset) = run.origin else {
                continue;
            };
            let row = layout.row(&self.bytes[offset..]);
            let width = row.cell(column).map_or(0, <[u8]>::len);
            if let Some(key) = map(integer_key(definition, &row)) {
                layout.set(
                    &mut self.bytes,
                    offset,
                    column,
                    Some(&key.to_le_bytes()[..width]),
                );
            }
        }
    }

    /// Turns each stored run of at most `longest` rows into packed ones, which hold no pin.
    #[inline]
    pub fn copy_out(&mut self, definition: &Definition, runs: &mut Vec<Run>, longest: u64) {
        if !runs
            .iter()
            .any(|run| matches!(run.origin, Origin::Stored(..)) && run.len <= longest)
        {
            return;
        }
        let mut spill = Vec::new();
        for run in std::mem::take(runs) {
            match &run.origin {
                Origin::Stored(pin, first) if run.len <= longest => {
                    for (position, row) in
                        (run.position..).zip(pin.reader().rows(*first..first + run.len))
                    {
                        let offset = definition.layout.pack(&row, &mut self.bytes, &mut spill);
                        runs.push(Run::packed(position, offset, run.expired));
                    }
                }
                _ => runs.push(run),
            }
        }
    }

    /// Between records: drops the bytes of rows that have cancelled out, so that a long interval
    /// costs the memory of its net change.
    #[inline]
    pub fn compact(&mut self, definition: &Definition) {
        if self.bytes.len() < 2 * self.compacted_len + (1 << 20) {
            return;
        }
        self.collapse(definition);
        let mut kept = Vec::new();
        for run in self
            .earlier
            .iter_mut()
            .flat_map(|net| net.removed.iter_mut().chain(&mut net.added))
        {
            if let Origin::Packed(offset) = &mut run.origin {
                let row = definition.layout.row(&self.bytes[*offset..]);
                *offset = kept.len();
                kept.extend_from_slice(row.bytes);
            }
        }
        (self.compacted_len, self.bytes) = (kept.len(), kept);
    }
}

/// The key of a table that can shift.
pub(super) fn integer_key(definition: &Definition, row: &impl Cells) -> i128 {
    let column = definition.key()[0];
    let signed = definition.field(column).data_type().is_signed_integer();
    row.with_cell(column, &mut Vec::new(), |cell| {
        integer(cell.unwrap_or_default(), signed)
    })
}

fn key_bytes(definition: &Definition, row: PackedRow) -> Vec<u8> {
    let mut bytes = Vec::new();
    for cell in definition.key().iter().map(|&column| row.cell(column)) {
        bytes.extend(cell.map_or(usize::MAX, <[u8]>::len).to_le_bytes());
        bytes.extend(cell.unwrap_or_default());
    }
    bytes
}
