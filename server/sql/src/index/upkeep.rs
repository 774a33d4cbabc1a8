//! Bringing an index to a version of its table.

use std::sync::Arc;
use std::time::Duration;

use datafusion::arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use datafusion::arrow::compute::{filter_record_batch, is_not_null};
use ticktable::{Snapshot, Transaction, Update, Value};

use super::layout::{Layout, Locator};
use super::{Index, Mark};
use crate::error::Result;
use crate::read::changes;
use crate::read::provider::StoreTable;
use crate::values::{batch_of, batch_of_rows, values_at};

/// An index is built again once it has twice its table's rows, and this many more.
const SLACK_ENTRIES: usize = 4096;
/// A query would rather scan than wait for another process that is writing the index.
const WRITE_WAIT: Duration = Duration::from_millis(100);

/// What an index lacks.
pub(super) struct Backlog {
    pub entries: RecordBatch,
    /// Where it would be with them.
    pub mark: Mark,
}

fn set_mark(index: &mut Transaction, mark: Mark) -> Result<()> {
    index.set_position(Mark::VERSION, mark.version)?;
    Ok(index.set_position(Mark::FIRST, mark.first)?)
}

/// No filter that an index serves matches a null.
fn without_nulls(entries: &RecordBatch) -> Result<RecordBatch> {
    Ok(filter_record_batch(
        entries,
        &is_not_null(entries.column(0))?,
    )?)
}

pub(super) fn build(index: &mut Transaction, layout: &Layout, snapshot: &Snapshot) -> Result<()> {
    let mut ordinal = 0;
    for batch in snapshot.batches()? {
        let (rows, columns) = (batch.num_rows(), layout.sources.iter());
        let mut arrays: Vec<ArrayRef> = columns.map(|&it| batch.column(it).clone()).collect();
        if layout.locator == Locator::Ordinal {
            arrays.push(Arc::new(UInt64Array::from_iter_values(
                ordinal..ordinal + rows as u64,
            )));
            ordinal += rows as u64;
        }
        index.append(&without_nulls(&batch_of(&layout.schema, arrays, rows)?)?)?;
    }
    set_mark(
        index,
        Mark {
            version: snapshot.version(),
            first: 0,
        },
    )
}

/// Whether rows left an append table only at its front, and came only at its end.
fn keeps_ordinals(update: &Update) -> bool {
    let kept = update.table_rows() - update.added().len() as u64;
    let is_run = |at: &mut dyn Iterator<Item = u64>, start| at.zip(start..).all(|(at, n)| at == n);
    update.modified().is_empty()
        && update.removed_at().is_some_and(|mut at| is_run(&mut at, 0))
        && update
            .added_at()
            .is_some_and(|mut at| is_run(&mut at, kept))
}

impl Index {
    /// `None` if it must be built again to match the snapshot.
    pub(super) fn backlog(
        &self,
        table: &StoreTable,
        layout: &Layout,
        snapshot: &Snapshot,
    ) -> Result<Option<Backlog>> {
        let room = (2 * snapshot.len() + SLACK_ENTRIES).saturating_sub(self.entries.len());
        let is_source = |name: &str| {
            layout
                .sources
                .iter()
                .any(|&it| table.schema.field(it).name() == name)
        };
        let (mut entries, mut first) = (Vec::new(), self.mark.first);
        let add = |update: &Update| {
            let (added, is_by_ordinal) = (update.added(), layout.locator == Locator::Ordinal);
            let modified = update
                .modified_columns()
                .any(is_source)
                .then(|| update.modified());
            let coming = added.len() + modified.map_or(0, |it| it.len());
            if entries.len() + coming > room || (is_by_ordinal && !keeps_ordinals(update)) {
                return Ok(false);
            }
            first += update.removed().len() as u64;
            let rows = added
                .iter()
                .chain(modified.into_iter().flat_map(|it| it.iter()));
            for (row, ordinal) in rows.zip(first + update.table_rows() - added.len() as u64..) {
                let mut entry = values_at(row?, &layout.sources)?;
                entry.extend(is_by_ordinal.then_some(Value::UInt(ordinal)));
                entries.push(entry);
            }
            Ok(true)
        };
        let version = snapshot.version();
        if room == 0 || !changes::replay(table, (self.mark.version, version), add)? {
            return Ok(None);
        }
        let entries = without_nulls(&batch_of_rows(&layout.schema, entries)?)?;
        Ok(Some(Backlog {
            entries,
            mark: Mark { version, first },
        }))
    }

    /// Adds its backlog, or without one builds it again. Fails if another process came first.
    pub(super) fn advance(
        &self,
        layout: &Layout,
        snapshot: &Snapshot,
        backlog: Option<&Backlog>,
    ) -> Result<()> {
        let mut index = self.storage.transaction()?;
        index.if_version(self.entries.version());
        match backlog {
            Some(backlog) => {
                index.append(&backlog.entries)?;
                set_mark(&mut index, backlog.mark)?;
            }
            None => {
                index.clear();
                for (old, new) in self
                    .entries
                    .schema()
                    .fields()
                    .iter()
                    .zip(layout.schema.fields())
                {
                    if old.data_type() != new.data_type() {
                        index.cast_column(new.name(), new.data_type().clone())?;
                    }
                }
                build(&mut index, layout, snapshot)?;
            }
        }
        index.commit_within(WRITE_WAIT)?;
        Ok(())
    }

    pub(super) fn refresh(&self, table: &StoreTable) -> Result<()> {
        let (layout, snapshot) = (Layout::new(table, &self.columns)?, table.table.snapshot()?);
        if *snapshot.schema() != table.schema {
            return Ok(());
        }
        self.advance(
            &layout,
            &snapshot,
            self.backlog(table, &layout, &snapshot)?.as_ref(),
        )
    }
}
