//! The writes of an open transaction, which its own statements see and nobody else does.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::interleave_record_batch;
use datafusion::execution::memory_pool::MemoryReservation;
use ticktable::{Snapshot, Version};

use super::edits::{Edit, Outcome, stage};
use crate::error::{Result, refuse};
use crate::read::keys::overwritten;
use crate::read::provider::StoreTable;
use crate::values::{conform, filter_by_identity, identities};

/// The net effect of some edits.
#[derive(Clone, Default)]
pub(crate) struct Overlay {
    is_cleared: bool,
    /// Every row that was written.
    batches: Vec<RecordBatch>,
    /// For each key that was written, the batch and the row that it has now, unless it is deleted.
    latest: HashMap<Box<[u8]>, Option<(usize, usize)>>,
}

impl Overlay {
    fn apply(&mut self, table: &StoreTable, edit: &Edit) -> Result<()> {
        match edit {
            Edit::Clear => {
                *self = Self {
                    is_cleared: true,
                    ..Self::default()
                }
            }
            Edit::Append(rows) | Edit::Upsert(rows) => {
                if !table.key.is_empty() {
                    let (keys, batch) = (identities(rows, &table.key)?, self.batches.len());
                    let places = keys.iter().enumerate();
                    self.latest
                        .extend(places.map(|(row, key)| (key.data().into(), Some((batch, row)))));
                }
                self.batches.push(conform(rows, &table.schema)?);
            }
            Edit::Delete(keys) => {
                let keys = identities(keys, &Vec::from_iter(0..table.key.len()))?;
                self.latest
                    .extend(keys.iter().map(|key| (key.data().into(), None)));
            }
        }
        Ok(())
    }

    /// Those of some whole stored rows that still stand, and then all that were written.
    pub fn over(
        &self,
        table: &StoreTable,
        mut stored: Vec<RecordBatch>,
    ) -> Result<Vec<RecordBatch>> {
        if self.is_cleared {
            stored.clear();
        }
        if table.key.is_empty() {
            return Ok([stored, self.batches.clone()].concat());
        }
        for batch in &mut stored {
            *batch = filter_by_identity(batch, &table.key, |key| !self.latest.contains_key(key))?;
        }
        let mut standing: Vec<_> = self.latest.values().flatten().copied().collect();
        standing.sort_unstable();
        if !standing.is_empty() {
            stored.push(interleave_record_batch(
                &Vec::from_iter(&self.batches),
                &standing,
            )?);
        }
        Ok(stored)
    }
}

pub(crate) struct Pending {
    pub table: Arc<StoreTable>,
    /// The version that the first write saw, which the later statements see too.
    pub base: Snapshot,
    pub overlay: Arc<Overlay>,
    edits: Vec<Edit>,
    /// Whether an edit depends on the rows of `base`.
    has_read: bool,
    memory: Vec<MemoryReservation>,
}

impl Pending {
    pub fn is_for(&self, table: &StoreTable) -> bool {
        self.table.table.id() == table.table.id()
    }

    pub(super) fn add(
        pending: &mut Option<Box<Self>>,
        outcome: Outcome,
        has_read: bool,
    ) -> Result<()> {
        let Outcome {
            pinned,
            edits,
            memory,
            ..
        } = outcome;
        let (table, base) = (pinned.table.clone(), pinned.snapshot.clone());
        // It shares the overlay, which would have to be copied.
        drop(pinned);
        if let Some(other) = pending.as_ref().filter(|it| !it.is_for(&table)) {
            let (first, second) = (other.table.table.name(), table.table.name());
            refuse!(
                InTransaction,
                "a transaction writes one table, and this one has written {first:?}; commit it before \
                 writing {second:?}"
            );
        }
        // What the commit would refuse is refused now.
        stage(&edits, &mut table.table.transaction()?)?;
        for edit in &edits {
            if let Edit::Append(rows) | Edit::Upsert(rows) = edit {
                conform(rows, &table.schema)?;
            }
        }
        let pending = pending.get_or_insert_with(|| {
            let (overlay, edits, memory) = Default::default();
            Box::new(Self {
                table,
                base,
                overlay,
                edits,
                has_read: false,
                memory,
            })
        });
        for edit in edits {
            Arc::make_mut(&mut pending.overlay).apply(&pending.table, &edit)?;
            pending.edits.push(edit);
        }
        pending.has_read |= has_read;
        pending.memory.push(memory);
        Ok(())
    }

    /// Of two transactions that change one row, the second to commit fails. Where rows have no key,
    /// any other commit counts as such a change.
    pub fn commit(self) -> Result<Option<Version>> {
        let table = &self.table.table;
        table.commit_in_parts(1, |_, transaction| {
            if self.has_read
                && table.version() != self.base.version()
                && !self.is_apart_from_others()?
            {
                refuse!(
                    Conflict,
                    "table {:?}: another commit may have changed the same rows; try again",
                    table.name()
                );
            }
            stage(&self.edits, transaction)
        })
    }

    fn is_apart_from_others(&self) -> Result<bool> {
        if self.table.key.is_empty() || self.overlay.is_cleared {
            return Ok(false);
        }
        let theirs = overwritten(&self.table, self.base.version(), &[])?;
        Ok(
            theirs
                .is_some_and(|keys| !keys.keys().any(|key| self.overlay.latest.contains_key(key))),
        )
    }
}
