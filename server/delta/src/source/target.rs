//! Making a table hold an edition. Whoever reads the table sees all of one, or all of another.

use anyhow::{Context, Result};
use deltalake::arrow::array::RecordBatch;
use deltalake::arrow::datatypes::Field;
use ticktable::{Store, Table, Transaction};
use ticktable_connect::Progress;
use ticktable_terminal::creation::Creation;

use super::edition::{Difference, Edition};
use crate::archive::{Archive, Definition, Footing};
use crate::failure::refusal;
use crate::lake::Address;
use crate::multiset::count;
use crate::registry::{Entry, Restored};

#[derive(Clone, Copy)]
pub(crate) struct Target<'a> {
    pub store: &'a Store,
    pub address: &'a Address,
    pub progress: &'a Progress,
    /// Whether the table records which commit it has.
    pub keeps_position: bool,
}

impl Target<'_> {
    /// It is filled before it gets its name. An archive says itself what its table is to be.
    pub fn create(
        &self,
        name: &str,
        edition: &Edition,
        creation: Option<&Creation>,
    ) -> Result<Table> {
        let spec = match (&edition.archive, creation) {
            (Some(archive), _) => archive.definition.spec(),
            (None, creation) => {
                let creation = creation.context("nothing describes the table")?;
                creation.spec(edition.schema.clone()).map_err(refusal)?
            }
        };
        let table = self.store.create_unnamed(name, spec)?;
        edition.read(|batch| {
            table.append(&batch).with_context(|| cannot_load(edition))?;
            Ok(())
        })?;
        let mut transaction = table.transaction()?;
        self.stage_positions(&mut transaction, edition)?;
        transaction.commit_positions()?;
        self.note_restored(&table, edition, Footing::of(&table.snapshot()?))?;
        // Rows that expire now do so after that version, where a sink sees them go.
        retain(&table, edition)?;
        if let Some(creation) = creation {
            let origin = || format!("{} says what its table is to be", edition.lake.name);
            (creation.require_match(&table).map_err(refusal)).with_context(origin)?;
        }
        self.progress.moved(table.len());
        Ok(self.store.publish(table)?)
    }

    /// Replaces all rows, and changes the columns as they changed since the `earlier` edition.
    pub(super) fn refill(
        &self,
        table: &Table,
        earlier: Option<&Edition>,
        edition: &Edition,
    ) -> Result<()> {
        let mut rows = Vec::new();
        edition.read(|batch| {
            rows.push(batch);
            Ok(())
        })?;
        // A longer retention must hold before the rows come, but its time column may come with them.
        let retention = |it: &Edition| {
            let facts = &it.archive.as_ref()?.definition.facts;
            Some((facts.keep_rows, facts.keep_for, facts.time_column.clone()))
        };
        let changed = earlier
            .and_then(|old| retention(edition).filter(|new| retention(old).as_ref() != Some(new)));
        let schema = table.schema()?;
        if let Some((.., column)) = &changed
            && column.as_ref().is_none_or(|it| schema.index_of(it).is_ok())
        {
            retain(table, edition)?;
        }
        // Then none of the new rows expires in their own commit.
        if self.restores(edition).is_some() {
            table.show_every_row()?;
        }
        let expired = table.snapshot()?.expired_rows();
        let version = table.commit_in_parts(rows.len() + 1, |part, transaction| -> Result<()> {
            let Some(part) = part.checked_sub(1) else {
                self.stage_positions(transaction, edition)?;
                transaction.clear();
                return alter(transaction, earlier, edition);
            };
            Ok(transaction.append(&rows[part])?)
        });
        if let Some(version) = version.with_context(|| cannot_load(edition))? {
            self.note_restored(table, edition, Footing { version, expired })?;
            self.progress.moved(count(&rows));
        }
        if changed.is_some() {
            retain(table, edition)?;
        }
        Ok(())
    }

    /// A row that goes as another comes with its key is, to subscribers, one that was modified.
    pub(super) fn apply(
        &self,
        table: &Table,
        (earlier, edition): (&Edition, &Edition),
        (went, came): Difference,
    ) -> Result<()> {
        let key = table.key()?;
        if !went.is_empty() && key.is_empty() && table.order_by()?.is_empty() {
            return self.refill(table, Some(earlier), edition);
        }
        let remove = |transaction: &mut Transaction, rows: &RecordBatch| -> Result<()> {
            if key.is_empty() {
                return Ok(transaction.remove(rows)?);
            }
            let columns = key.iter().map(|name| rows.schema_ref().index_of(name));
            let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(refusal)?;
            Ok(transaction.delete(&rows.project(&columns)?)?)
        };
        let mut transaction = table.transaction()?;
        let mut commit = || -> Result<()> {
            self.stage_positions(&mut transaction, edition)?;
            (went.iter()).try_for_each(|rows| remove(&mut transaction, rows))?;
            came.iter().try_for_each(|rows| transaction.append(rows))?;
            match count(&went) + count(&came) {
                0 => transaction.commit_positions()?,
                rows => {
                    transaction.commit()?;
                    self.progress.moved(rows);
                }
            }
            Ok(())
        };
        commit().with_context(|| cannot_load(edition))
    }

    /// A sequence skips the commit if another process has applied this edition already.
    fn stage_positions(&self, transaction: &mut Transaction, edition: &Edition) -> Result<()> {
        let own = edition.source();
        let positions = edition.archive.iter().flat_map(|it| &it.record.positions);
        for (source, &sequence) in positions.filter(|(source, _)| **source != own) {
            transaction.set_position(source, sequence)?;
        }
        if self.keeps_position {
            transaction.sequence(&own, edition.commit())?;
        }
        Ok(())
    }

    fn restores<'e>(&self, edition: &'e Edition) -> Option<&'e Archive> {
        edition.archive.as_ref().filter(|_| !self.keeps_position)
    }

    /// Lets a sink, and `history`, go on from the archive that a table was restored from.
    fn note_restored(&self, table: &Table, edition: &Edition, footing: Footing) -> Result<()> {
        let Some(archive) = self.restores(edition) else {
            return Ok(());
        };
        if !(Definition::with_snapshot(table)?.0).has_shape_of(&archive.definition) {
            return Ok(());
        }
        let mut entry = Entry::of(self.store, table)?;
        entry.restored = Some(Restored {
            delta_id: edition.delta.metadata().id().into(),
            commit: archive.written,
            footing,
        });
        entry.set_address(self.address, false)?;
        entry.save(self.store, table)?;
        Ok(table.show_every_row()?)
    }
}

/// Gives a table the retention of the one that was archived.
fn retain(table: &Table, edition: &Edition) -> Result<()> {
    if let Some(archive) = &edition.archive {
        table.configure(|settings| archive.definition.retain(settings))?;
    }
    Ok(())
}

/// The table is empty meanwhile, so a column that went may as well become one that came. That
/// keeps a key that was renamed.
fn alter(
    transaction: &mut Transaction,
    earlier: Option<&Edition>,
    edition: &Edition,
) -> Result<()> {
    let (had, schema) = (transaction.schema().clone(), edition.own_schema());
    let before = earlier.map(Edition::own_schema);
    let gone = before.iter().flat_map(|it| it.fields()).map(|it| it.name());
    let mut gone = gone.filter(|it| schema.index_of(it).is_err() && had.index_of(it).is_ok());
    for field in schema.fields() {
        let (name, nullable) = (field.name(), Field::clone(field).with_nullable(true));
        if had.index_of(name).is_ok() {
            let old = before.and_then(|it| it.field_with_name(name).ok());
            if old.is_some_and(|old| old.data_type() != field.data_type()) {
                transaction.cast_field(nullable)?;
            }
        } else if let Some(old) = gone.next() {
            transaction.rename_column(old, name)?;
            transaction.cast_field(nullable)?;
        } else {
            transaction.add_field(nullable)?;
        }
    }
    Ok(gone.try_for_each(|name| transaction.drop_column(name))?)
}

fn cannot_load(edition: &Edition) -> String {
    let (commit, name) = (edition.commit(), &edition.lake.name);
    format!("cannot load version {commit} of {name}")
}
