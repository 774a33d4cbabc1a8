//! Following another table: from updates by row key to writes.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use arrow_ord::ord::make_comparator;
use arrow_schema::{DataType, SchemaRef, SortOptions};
use arrow_select::concat::concat;

use super::key_store::KeyStore;
use super::row_map::{RowMap, Run, rows_in};
use super::target::{Identity, Target};
use super::writes::Write;
use crate::error::{Error, Result, invalid};
use crate::wire::decoder::Update;
use crate::wire::header::Header;
use crate::wire::row_set::RowSet;
use crate::wire::types::cast;

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Start,
    /// The first snapshot has begun. Deephaven sends a large one in pieces, with deltas between
    /// them, and until the last it names rows whose values it has not sent.
    Growing,
    /// The table has the stream's rows and no others.
    Mirroring,
    /// The stream began without a snapshot, so its rows join those of others.
    Joining,
}

pub(super) struct Replica {
    stream: SchemaRef,
    target: Target,
    phase: Phase,
    /// The rows whose values have come.
    rows: RowMap,
    keys: Option<KeyStore>,
    writes: Vec<Write>,
}

impl Replica {
    pub fn new(stream: SchemaRef, target: Target) -> Result<Self> {
        let keys = match &target.identity {
            Identity::Key(names) => Some(KeyStore::new(&stream, names.clone())?),
            _ => None,
        };
        Ok(Self {
            stream,
            target,
            phase: Phase::Start,
            rows: RowMap::new(keys.is_some()),
            keys,
            writes: Vec::new(),
        })
    }

    pub fn is_within_snapshot(&self) -> bool {
        self.phase == Phase::Growing
    }

    /// The table's version and rows, unless the update has to wait for the rest of a snapshot.
    pub fn apply(&mut self, update: Update) -> Result<Option<(u64, u64)>> {
        let header = &update.header;
        match self.phase {
            Phase::Start if header.is_snapshot => {
                self.phase = Phase::Growing;
                self.writes.push(Write::Clear);
            }
            Phase::Start => self.phase = Phase::Joining,
            _ => {}
        }
        let is_growing = self.phase == Phase::Growing;
        if !is_growing && header.included() != &header.added {
            return Err(invalid!(
                "an update lacks the values of some rows that it adds"
            ));
        }
        self.remove(&header.removed, header.added.len())?;
        self.shift(header)?;
        if is_growing {
            // A row that was pushed out of the part sent so far is sent again when it returns.
            self.remove(header.included(), 0)?;
        }
        let added = self.add(header.included(), update.added)?;
        let modified = self.modify(header, &update.modified)?;
        self.writes.extend(added.into_iter().chain(modified));
        if let Some(keys) = &mut self.keys {
            keys.compact(&mut self.rows);
        }

        if is_growing {
            if !header.is_snapshot || header.viewport.is_some() {
                return Ok(None);
            }
            if self.rows.len() < header.added.len() {
                return Err(invalid!("a snapshot lacks the values of some of its rows"));
            }
            self.phase = Phase::Mirroring;
        }
        let writes = std::mem::take(&mut self.writes);
        self.target.commit(&writes, is_growing).map(Some)
    }

    fn remove(&mut self, keys: &RowSet, adding: u64) -> Result<()> {
        let rows = self.rows.len();
        let ranges = keys.ranges().iter();
        let runs: Vec<Run> = ranges.flat_map(|it| self.rows.remove(it.clone())).collect();
        if rows_in(&runs) < keys.len() && self.phase != Phase::Growing {
            return Err(invalid!(
                "an update removes a row that the stream does not have"
            ));
        }
        let write = match self.target.identity {
            _ if runs.is_empty() => None,
            _ if self.rows.len() == 0 && self.phase != Phase::Joining => Some(Write::Clear),
            Identity::Arrival => self.remove_by_position(&runs, rows, adding)?,
            _ => Some(Write::Delete(RecordBatch::try_from_iter(
                self.identify(&runs)?,
            )?)),
        };
        self.writes.extend(write);
        Ok(())
    }

    /// A table with no key cannot delete. Its retention may do it; or else it is written again.
    fn remove_by_position(&self, removed: &[Run], rows: u64, adding: u64) -> Result<Option<Write>> {
        let table = self
            .target
            .table()
            .filter(|_| self.phase == Phase::Mirroring);
        let Some(table) = table.filter(|it| it.order_by().is_ok_and(|it| it.is_empty())) else {
            return Err(needs_key("removes rows"));
        };
        let (mut positions, mut position, mut from) = (RowSet::default(), 0, 0);
        for keys in removed
            .iter()
            .map(Run::keys)
            .chain(std::iter::once(u64::MAX..u64::MAX))
        {
            let kept: u64 = self.rows.within(from..keys.start).map(|run| run.rows).sum();
            positions.push(position..position + kept);
            (position, from) = (position + kept + (keys.end - keys.start), keys.end);
        }
        let is_front = positions == (rows_in(removed)..rows).into();
        let expires = table
            .settings()?
            .keep_rows
            .is_some_and(|it| it <= positions.len() + adding);
        Ok((!is_front || !expires).then_some(Write::Keep { positions, rows }))
    }

    fn shift(&mut self, header: &Header) -> Result<()> {
        let shifts = self.rows.shift(&header.shifts)?;
        if matches!(self.target.identity, Identity::RowKey(_)) && !shifts.is_empty() {
            let shifts = shifts.iter().map(|shift| ticktable::Shift {
                first: shift.first.into(),
                last: shift.last.into(),
                by: i128::from(shift.to) - i128::from(shift.first),
            });
            self.writes.push(Write::Shift(shifts.collect()));
        }
        Ok(())
    }

    fn add(&mut self, keys: &RowSet, batches: Vec<RecordBatch>) -> Result<Vec<Write>> {
        let is_at_end = || {
            self.rows
                .within(keys.hull().start..u64::MAX)
                .next()
                .is_none()
        };
        if matches!(self.target.identity, Identity::Arrival)
            && self.phase != Phase::Joining
            && !keys.is_empty()
            && !is_at_end()
        {
            return Err(needs_key("inserts rows before its last"));
        }
        let numbered = self.keys.as_ref().map_or(0, KeyStore::next_number);
        self.insert(keys, numbered)?;
        let mut row_keys = keys.iter().map(|key| key as i64);
        let write = |mut batch: RecordBatch| {
            if let Some(store) = &mut self.keys {
                store.push(&batch)?;
            }
            if let Identity::RowKey(name) = &self.target.identity {
                let keys = Int64Array::from_iter_values(row_keys.by_ref().take(batch.num_rows()));
                let names = batch.schema_ref().fields().iter().map(|it| it.name());
                let columns = names.zip(batch.columns().iter().cloned());
                batch = RecordBatch::try_from_iter(columns.chain([(name, Arc::new(keys) as _)]))?;
            }
            // An append refuses a key that two rows have, where an upsert would lose one of them.
            Ok(match (&self.target.identity, self.phase) {
                (Identity::Key(_) | Identity::RowKey(_), Phase::Joining) => Write::Upsert(batch),
                _ => Write::Append(batch),
            })
        };
        batches.into_iter().map(write).collect()
    }

    fn insert(&mut self, keys: &RowSet, mut number: u64) -> Result<()> {
        for range in keys.ranges() {
            let (key, rows) = (range.start, range.end - range.start);
            self.rows.insert(Run { key, rows, number })?;
            number += rows;
        }
        Ok(())
    }

    /// One upsert for each set of rows, with the columns that changed in just those.
    fn modify(&mut self, header: &Header, values: &[Vec<ArrayRef>]) -> Result<Vec<Write>> {
        let mut by_rows = HashMap::<&RowSet, Vec<(String, ArrayRef)>>::new();
        for (column, rows) in header
            .modified
            .iter()
            .enumerate()
            .filter(|it| !it.1.is_empty())
        {
            let values = concat(&values[column].iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
            match self
                .keys
                .as_ref()
                .and_then(|it| it.columns.iter().position(|&it| it == column))
            {
                Some(part) => self.modify_key(header, rows, part, values)?,
                None => {
                    let name = self.stream.field(column).name().clone();
                    by_rows.entry(rows).or_default().push((name, values));
                }
            }
        }
        let upsert = |(rows, columns): (&RowSet, Vec<_>)| {
            let key = self.identify(&self.rows.find(rows)?)?;
            Ok(Write::Upsert(RecordBatch::try_from_iter(
                key.into_iter().chain(columns),
            )?))
        };
        by_rows.into_iter().map(upsert).collect()
    }

    /// Deephaven sends a key again although it has not changed, and ticktable when it shifts keys.
    fn modify_key(
        &mut self,
        header: &Header,
        rows: &RowSet,
        part: usize,
        new: ArrayRef,
    ) -> Result<()> {
        let (name, old) = self.identify(&self.rows.find(rows)?)?.swap_remove(part);
        let compare = make_comparator(&old, &cast(&new, old.data_type())?, SortOptions::default())?;
        if (0..new.len()).all(|row| compare(row, row).is_eq()) {
            return Ok(());
        }
        let source = &self.target.source;
        let can_shift = new.data_type().is_integer()
            && source.key == [name.clone()]
            && matches!(&source.order_by[..], [only] if only.name == name)
            && !rows.iter().any(|key| header.added.contains(key));
        let Some(store) = self.keys.as_mut().filter(|_| can_shift) else {
            let cause = format!("the key {name:?} of a row changed at the source; start afresh");
            return Err(ticktable::Error::Conflict(cause).into());
        };
        let number = store.next_number();
        store.push(&RecordBatch::try_from_iter([(name, new.clone())])?)?;

        let [old, new] = [old, new].map(|keys| cast(&keys, &DataType::Decimal128(20, 0)));
        let (old, new) = (old?, new?);
        let [old, new] = [&old, &new].map(|it| it.as_primitive::<Decimal128Type>().values());
        let (mut shifts, mut next_key) = (Vec::<ticktable::Shift>::new(), 0);
        for ((key, &old), &new) in rows.iter().zip(old).zip(new) {
            let is_next = self.rows.within(next_key..key).next().is_none();
            match shifts
                .last_mut()
                .filter(|shift| is_next && shift.by == new - old)
            {
                Some(shift) => {
                    (shift.first, shift.last) = (shift.first.min(old), shift.last.max(old))
                }
                None => shifts.push(ticktable::Shift {
                    first: old,
                    last: old,
                    by: new - old,
                }),
            }
            next_key = key + 1;
        }
        shifts.sort_by_key(|shift| shift.first);
        self.writes.push(Write::Shift(shifts));
        for range in rows.ranges() {
            self.rows.remove(range.clone());
        }
        self.insert(rows, number)
    }

    /// The columns by which the table knows some rows.
    fn identify(&self, runs: &[Run]) -> Result<Vec<(String, ArrayRef)>> {
        match (&self.keys, &self.target.identity) {
            (Some(store), _) => store.get(runs),
            (None, Identity::RowKey(name)) => {
                let keys = runs.iter().flat_map(Run::keys).map(|key| key as i64);
                Ok(vec![(
                    name.clone(),
                    Arc::new(Int64Array::from_iter_values(keys)),
                )])
            }
            _ => Err(needs_key("modifies rows")),
        }
    }
}

fn needs_key(action: &str) -> Error {
    invalid!("the stream {action}, which a table with no key cannot follow; use a new table")
}
