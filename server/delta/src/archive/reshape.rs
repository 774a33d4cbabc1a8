//! Bringing stored rows from a table's earlier columns to its later ones.

use anyhow::Result;
use deltalake::arrow::array::{Array, ArrayRef, RecordBatch, new_null_array};
use deltalake::arrow::compute::concat;
use deltalake::arrow::datatypes::DataType;
use ticktable::{Store, TableSpec, type_name};

use super::Definition;
use super::file::{DataFile, live_rows};
use super::lineage::origins;
use super::recovery::{Change, Leap};
use super::types::{convert, encode};
use crate::failure::refuse;
use crate::lake::Lake;

pub(crate) struct Reshape {
    store: Store,
    pub from: Definition,
    pub to: Definition,
    /// The earlier place of each later column, unless it is new.
    pub origins: Vec<Option<usize>>,
}

impl Reshape {
    /// It changes nothing.
    pub fn none(store: &Store, definition: &Definition) -> Self {
        Self {
            store: store.clone(),
            from: definition.clone(),
            to: definition.clone(),
            origins: (0..definition.stored.fields().len()).map(Some).collect(),
        }
    }

    /// How the columns change in a leap from the live rows of some files. With it comes what
    /// [`Leap::compare`] finds, in the later columns.
    pub fn across(
        store: &Store,
        (lake, files, from): (&Lake, &[(DataFile, u64)], &Definition),
        (leap, to): (Leap, &Definition),
    ) -> Result<(Self, Change, bool)> {
        let (mut reshape, now) = (Self::none(store, to), to.encode(&leap.snapshot)?);
        if from.schema != to.schema {
            let newest = &files[files.len().saturating_sub(1)..];
            let before: Vec<_> = live_rows(lake, newest, &from.stored).collect::<Result<_>>()?;
            let later = [&leap.expired[..], &now].concat();
            reshape.origins = origins((from, &before), (to, &later))?;
            reshape.from = from.clone();
        }
        let before = live_rows(lake, files, &from.stored).map(|batch| reshape.apply(&batch?));
        let (change, is_whole) = leap.compare(to, before, now)?;
        Ok((reshape, change, is_whole))
    }

    fn is_cast(&self, origin: usize, column: usize) -> bool {
        plain_of(&self.from, origin) != plain_of(&self.to, column)
    }

    /// Whether the files can stay as they are, because columns were at most added.
    pub fn keeps_files(&self) -> bool {
        let stays = |column: &usize| {
            self.origins[*column].is_some_and(|origin| {
                self.from.stored.field(origin) == self.to.stored.field(*column)
                    && !self.is_cast(origin, *column)
            })
        };
        (0..self.to.stored.fields().len()).filter(stays).count() == self.from.stored.fields().len()
    }

    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let column = |column: usize| match self.origins[column] {
            Some(origin) => self.cast(batch.column(origin), origin, column),
            None => {
                let stored = self.to.stored.field(column).data_type();
                Ok(new_null_array(stored, batch.num_rows()))
            }
        };
        let columns: Result<_> = (0..self.to.stored.fields().len()).map(column).collect();
        Ok(RecordBatch::try_new(self.to.stored.clone(), columns?)?)
    }

    /// A table does the cast, so that the history gets the very values that the live rows got.
    fn cast(&self, array: &ArrayRef, origin: usize, column: usize) -> Result<ArrayRef> {
        if !self.is_cast(origin, column) {
            return Ok(array.clone());
        }
        let (stored, to) = (self.to.stored.field(column), plain_of(&self.to, column));
        let (name, values) = (
            stored.name(),
            convert(array, &plain_of(&self.from, origin))?,
        );
        let batch = RecordBatch::try_from_iter_with_nullable([(name, values, true)])?;
        let table = (self.store).create_unnamed("history", TableSpec::new(batch.schema()))?;
        table.append(&batch)?;
        match table.cast_column(name, to.clone()) {
            Err(ticktable::Error::InvalidData(cause)) => refuse!(
                "column {name:?} is now {}, which a value in the Delta table does not fit \
                 ({cause}); cast the column back, or dump to another path",
                type_name(&to)
            ),
            cast => cast?,
        };
        // With this there are at least two parts, so the values are copied out of the table.
        let mut parts = vec![new_null_array(stored.data_type(), 0)];
        for batch in table.snapshot()?.batches()? {
            parts.push(encode(batch.column(0), stored)?);
        }
        let parts: Vec<&dyn Array> = parts.iter().map(|part| &**part).collect();
        Ok(concat(&parts)?)
    }
}

fn plain_of(definition: &Definition, column: usize) -> DataType {
    definition.plain.field(column).data_type().clone()
}
