//! Running a write's queries against one version, to find the edits that it makes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::{concat_batches, interleave_record_batch};
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::LogicalPlan;
use futures::TryStreamExt;
use ticktable::Transaction;

use super::dml::{EXISTING, INCOMING, Matches, OnConflict, Step, WRITTEN, Write};
use super::whole_rows;
use crate::error::{Result, refuse};
use crate::read::{Pinned, Reading};
use crate::values::{bytes_of, conform, filter_by_identity, identities};

pub(super) enum Edit {
    Clear,
    /// Whole rows.
    Append(RecordBatch),
    /// Whole rows.
    Upsert(RecordBatch),
    /// The key columns.
    Delete(RecordBatch),
}

pub(super) fn stage(edits: &[Edit], transaction: &mut Transaction) -> Result<()> {
    for edit in edits {
        match edit {
            Edit::Clear => transaction.clear(),
            Edit::Append(rows) => transaction.append(rows)?,
            Edit::Upsert(rows) => transaction.upsert(rows)?,
            Edit::Delete(keys) => transaction.delete(keys)?,
        }
    }
    Ok(())
}

/// What a write would do to one version of its table.
pub(super) struct Outcome {
    pub pinned: Arc<Pinned>,
    pub edits: Vec<Edit>,
    pub rows: u64,
    pub returned: Vec<RecordBatch>,
    pub memory: MemoryReservation,
}

pub(super) struct Finder<'a> {
    write: &'a Write,
    reading: Arc<Reading>,
    outcome: Outcome,
    /// The rows that RETURNING reads.
    written: Vec<RecordBatch>,
}

impl<'a> Finder<'a> {
    /// `checks_keys` tells of a key that exists now, rather than at the commit.
    pub async fn find(
        write: &'a Write,
        reading: Arc<Reading>,
        memory: MemoryReservation,
        checks_keys: bool,
    ) -> Result<Outcome> {
        let pinned = reading.pinned(&write.target)?;
        let outcome = Outcome {
            pinned,
            edits: Vec::new(),
            rows: 0,
            returned: Vec::new(),
            memory,
        };
        let mut finder = Self {
            write,
            reading,
            outcome,
            written: Vec::new(),
        };
        match &write.step {
            Step::Insert {
                source,
                columns,
                on_conflict,
            } => {
                let whole =
                    |it: &RecordBatch| whole_rows(&write.row, it.columns(), columns, it.num_rows());
                let rows = finder
                    .collect(source)
                    .await?
                    .iter()
                    .map(whole)
                    .collect::<Result<Vec<_>>>()?;
                match on_conflict {
                    OnConflict::Fail if !checks_keys || write.target.key.is_empty() => {
                        rows.into_iter().for_each(|it| finder.append(it));
                    }
                    _ => {
                        finder
                            .merge(concat_batches(&write.row, &rows)?, on_conflict)
                            .await?
                    }
                }
            }
            Step::Update(matches) => finder.change(matches, true).await?,
            Step::Delete(matches) => finder.change(matches, false).await?,
            Step::Truncate => {
                finder.outcome.rows = finder.outcome.pinned.snapshot.len() as u64;
                finder.outcome.edits.push(Edit::Clear);
            }
        }
        if let Some(returning) = &write.returning {
            finder
                .reading
                .supply(WRITTEN, std::mem::take(&mut finder.written));
            finder.outcome.returned = finder.collect(returning).await?;
        }
        Ok(finder.outcome)
    }

    async fn collect(&self, plan: &LogicalPlan) -> Result<Vec<RecordBatch>> {
        let (mut query, mut batches) = (self.reading.stream(plan).await?, Vec::new());
        while let Some(batch) = query.try_next().await? {
            if batch.num_rows() > 0 {
                self.outcome.memory.try_grow(bytes_of(&batch))?;
                batches.push(batch);
            }
        }
        Ok(batches)
    }

    fn append(&mut self, rows: RecordBatch) {
        if rows.num_rows() > 0 {
            self.outcome.rows += rows.num_rows() as u64;
            self.written.push(rows.clone());
            self.outcome.edits.push(Edit::Append(rows));
        }
    }

    /// Inserts the rows whose keys are new, and deals with the others as the statement says.
    async fn merge(&mut self, incoming: RecordBatch, on_conflict: &OnConflict) -> Result<()> {
        let (key, name) = (&self.write.target.key, self.write.target.table.name());
        let mut taken = HashSet::new();
        let distinct = filter_by_identity(&incoming, key, |it| taken.insert(it.to_vec()))?;
        if distinct.num_rows() < incoming.num_rows() && !matches!(on_conflict, OnConflict::Skip) {
            refuse!(
                DuplicateKey,
                "table {name:?}: the statement has two rows with one key"
            );
        }
        let (mut existing, mut conflicts) = (Vec::new(), HashSet::new());
        for rows in self.outcome.pinned.read_keys(&distinct.project(key)?)? {
            let rows = filter_by_identity(&rows, key, |it| taken.contains(it))?;
            conflicts.extend(identities(&rows, key)?.iter().map(|it| it.data().to_vec()));
            existing.push(conform(&rows, &self.write.row)?);
        }
        self.append(filter_by_identity(&distinct, key, |it| {
            !conflicts.contains(it)
        })?);
        match on_conflict {
            _ if conflicts.is_empty() => Ok(()),
            OnConflict::Skip => Ok(()),
            OnConflict::Fail => refuse!(
                DuplicateKey,
                "table {name:?}: a key of these rows already exists"
            ),
            OnConflict::Update(matches) => {
                self.reading.supply(EXISTING, existing);
                self.reading.supply(INCOMING, vec![distinct]);
                self.change(matches, true).await
            }
        }
    }

    /// Updates the rows that match, or deletes them.
    async fn change(&mut self, matches: &Matches, updates: bool) -> Result<()> {
        let (target, row) = (&self.write.target, &self.write.row);
        let identity = Vec::from_iter(0..target.key.len().max(1));
        let (mut seen, mut found, mut rows) = (HashSet::new(), Vec::new(), Vec::new());
        for mut batch in self.collect(&matches.plan).await? {
            if matches.may_repeat {
                batch = filter_by_identity(&batch, &identity, |it| seen.insert(it.to_vec()))?;
            }
            if let values @ [_, ..] = &batch.columns()[identity.len()..] {
                rows.push(whole_rows(
                    row,
                    values,
                    &target.all_columns(),
                    batch.num_rows(),
                )?);
            }
            self.outcome.rows += batch.num_rows() as u64;
            found.push(batch.project(&identity)?);
        }
        self.written.extend(rows.iter().cloned());
        if found.is_empty() {
            return Ok(());
        }
        if !updates {
            rows.clear();
        }
        if target.key.is_empty() {
            return self.rewrite(&found, &rows);
        }
        let edits = &mut self.outcome.edits;
        if updates && !matches.changes_key {
            edits.extend(rows.into_iter().map(Edit::Upsert));
            return Ok(());
        }
        let key = Arc::new(row.project(&target.key)?);
        for keys in &found {
            edits.push(Edit::Delete(conform(keys, &key)?));
        }
        edits.extend(rows.into_iter().map(Edit::Append));
        Ok(())
    }

    /// A table with no key can only be replaced. Each of `positions` takes its row of `updated`, or
    /// goes if there are none.
    fn rewrite(&mut self, positions: &[RecordBatch], updated: &[RecordBatch]) -> Result<()> {
        let mut changed = HashMap::new();
        for (index, batch) in positions.iter().enumerate() {
            let positions = batch.column(0).as_primitive::<UInt64Type>().values();
            changed.extend(
                positions
                    .iter()
                    .enumerate()
                    .map(|(row, &it)| (it as usize, (index + 1, row))),
            );
        }
        self.outcome.edits.push(Edit::Clear);
        let mut start = 0;
        for batch in self.outcome.pinned.read_all()? {
            let mut batch = conform(&batch, &self.write.row)?;
            let pick = |row| match changed.get(&(start + row)) {
                None => Some((0, row)),
                Some(&new) => (!updated.is_empty()).then_some(new),
            };
            let picks: Vec<_> = (0..batch.num_rows()).filter_map(pick).collect();
            start += batch.num_rows();
            if picks.len() < batch.num_rows() || picks.iter().any(|it| it.0 > 0) {
                let sources: Vec<_> = [&batch].into_iter().chain(updated).collect();
                batch = interleave_record_batch(&sources, &picks)?;
                self.outcome.memory.try_grow(bytes_of(&batch))?;
            }
            self.outcome.edits.push(Edit::Append(batch));
        }
        Ok(())
    }
}
