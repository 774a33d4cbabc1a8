//! Carrying out a transaction, in the order in which it was staged.

use std::ops::Range;

use smallvec::SmallVec;

use super::draft::Draft;
use super::keyed::foresee_upsert;
use super::plan::{Plan, Step};
use super::staged::{Columns, Operation, Staged, Write};
use crate::catalog::definition::{Definition, TableKind};
use crate::catalog::positions;
use crate::error::Result;
use crate::storage::object;

impl Draft<'_, '_> {
    /// Whether a source has already come as far as the transaction.
    #[inline]
    pub fn has_seen(&self, staged: &Staged) -> bool {
        staged.sequences.iter().any(|(source, sequence)| {
            let stored = object::payload(self.space.memory, self.base.positions);
            positions::get(stored, &staged.bytes[source.clone()])
                .is_some_and(|seen| *sequence <= seen)
        })
    }

    /// `first` is the definition that the transaction started with.
    #[inline]
    pub fn apply(
        &mut self,
        staged: &mut Staged,
        first: &Definition,
        plan: &mut Plan,
    ) -> Result<()> {
        let mark = staged.mark();
        let operations = std::mem::take(&mut staged.operations);
        // Even a fault must leave the transaction whole, or a retry would commit a part of it.
        let applied =
            crate::fault::contain(|| self.apply_in_order(staged, &operations, first, plan));
        staged.operations = operations;
        staged.rewind(mark);
        applied
    }

    #[inline]
    fn apply_in_order<'d>(
        &mut self,
        staged: &mut Staged,
        operations: &'d [(usize, Operation)],
        mut staged_for: &'d Definition,
        plan: &mut Plan,
    ) -> Result<()> {
        let (count, mut done, mut replacing) = (staged.writes.len(), 0, false);
        let mut positions = SmallVec::<[_; 2]>::new();
        for (writes, operation) in operations {
            // A position does not depend on the rows, so it need not split them into steps.
            if !operation.is_position() {
                self.write(staged, done..*writes, staged_for, plan, replacing)?;
                (done, replacing) = (*writes, false);
            }
            match operation {
                Operation::Append(columns) => self.append_batch(columns, staged_for)?,
                Operation::Clear => replacing = true,
                Operation::Step => {}
                Operation::SetStale(reason) => self.set_stale(reason.as_deref())?,
                Operation::Shift(shift) => self.shift(&self.definition.clone(), *shift)?,
                Operation::Alter(alteration, next) => {
                    self.alter(alteration, plan)?;
                    staged_for = next;
                }
                Operation::Rollback(version, next) => {
                    self.rollback(version, plan)?;
                    positions.clear();
                    staged_for = next;
                }
                Operation::SetPosition { source, sequence } => {
                    positions.push((source.clone(), *sequence));
                }
                Operation::ClearPositions => {
                    positions.clear();
                    self.root.positions = self.space.replace_payload(self.root.positions, &[])?;
                }
            }
        }
        self.write(staged, done..count, staged_for, plan, replacing)?;
        if positions.is_empty() && staged.sequences.is_empty() {
            return Ok(());
        }
        let named =
            |(source, sequence): &(Range<usize>, u64)| (&staged.bytes[source.clone()], *sequence);
        let mut updates: SmallVec<[_; 2]> = positions
            .iter()
            .chain(&staged.sequences)
            .map(named)
            .collect();
        self.set_positions(&mut updates)
    }

    /// Another writer may have changed the columns since the rows were staged.
    #[inline]
    fn fits(&self, staged_for: &Definition) -> bool {
        let (ours, theirs) = (&self.definition.structure, &staged_for.structure);
        std::ptr::eq(staged_for, &*self.definition)
            || staged_for.schema == self.definition.schema
                && ours.key == theirs.key
                && ours.order == theirs.order
    }

    #[inline]
    fn write(
        &mut self,
        staged: &mut Staged,
        mut writes: Range<usize>,
        staged_for: &Definition,
        plan: &mut Plan,
        replacing: bool,
    ) -> Result<()> {
        if writes.is_empty() && !replacing {
            return Ok(());
        }
        let current;
        let definition = if self.fits(staged_for) {
            staged_for
        } else {
            current = self.definition.clone();
            let first = staged.writes.len();
            writes
                .try_for_each(|index| staged.restage(staged.writes[index], staged_for, &current))?;
            writes = first..staged.writes.len();
            &current
        };
        let (writes, bytes) = (&staged.writes[writes], &mut staged.bytes);
        if let (&[write], false) = (writes, replacing) {
            let hash = foresee_upsert(self.space, self.root.index, definition, write, bytes);
            return self.write_one(definition, plan, (write, hash), bytes);
        }
        let step = Step::new(definition, writes).replacing(replacing);
        self.write_many(step, plan, bytes)
    }

    /// `hash` is from `foresee_upsert`.
    #[inline]
    pub(super) fn write_one(
        &mut self,
        definition: &Definition,
        plan: &mut Plan,
        (write, hash): (Write, Option<u32>),
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        match hash {
            Some(hash) if self.modify_one(definition, (write, hash), bytes)? => Ok(()),
            _ => self.write_many(Step::new(definition, &[write]), plan, bytes),
        }
    }

    fn write_many(&mut self, step: Step, plan: &mut Plan, bytes: &mut Vec<u8>) -> Result<()> {
        if step.definition.kind != TableKind::Append {
            return self.write_rows(step, plan, bytes);
        }
        if step.replacing {
            self.cut_back(step.definition, 0)?;
        }
        self.append_rows(step.definition, step.writes, bytes)
    }

    fn append_batch(&mut self, columns: &Columns, staged_for: &Definition) -> Result<()> {
        let definition = self.definition.clone();
        match &columns.batch {
            Some(batch) if !self.fits(staged_for) => {
                self.append_columns(&definition, &Columns::of(&definition, batch)?)
            }
            _ => self.append_columns(&definition, columns),
        }
    }

    fn set_positions(&mut self, updates: &mut [(&[u8], u64)]) -> Result<()> {
        let (old, new) = (self.root.positions, &mut self.buffers.spill);
        positions::with(object::payload(self.space.memory, old), updates, new)?;
        self.root.positions = self.space.replace_payload(old, new)?;
        Ok(())
    }
}
