//! The class `Transaction`, and how every write commits.

use std::time::Duration;

use pyo3::prelude::*;
use ticktable::Version;

use crate::data::{self, FEW_ROWS, Write};
use crate::error::{Error, Result};
use crate::shutdown::protect_thread;
use crate::{arguments, schema, wait};

/// Commits about `rows` rows. A small commit keeps the GIL, unless it has to wait for its turn.
#[inline]
pub fn commit(
    py: Python<'_>,
    table: &ticktable::Table,
    transaction: &mut ticktable::Transaction,
    rows: usize,
) -> Result<Option<Version>> {
    if rows <= FEW_ROWS {
        match transaction.commit_within(Duration::ZERO) {
            Err(ticktable::Error::Timeout(_)) => {}
            outcome => return Ok(outcome?),
        }
    }
    wait::for_turn(py, table, |slice| transaction.commit_within(slice))
}

/// Writes and schema changes that commit as one, in order. It takes no lock until then.
///
/// A `with` block commits at its end, and an exception commits nothing. A call that raises leaves
/// the transaction as it was. Use it from one thread at a time.
#[pyclass(module = "ticktable")]
pub struct Transaction {
    open: Option<(ticktable::Table, ticktable::Transaction)>,
    /// About how many rows the commit touches.
    rows: usize,
    /// The version of the commit. `None` before it, and if `sequence` skipped it.
    #[pyo3(get)]
    version: Option<Version>,
}

impl Transaction {
    pub fn new(table: ticktable::Table, transaction: ticktable::Transaction) -> Self {
        Self {
            open: Some((table, transaction)),
            rows: 0,
            version: None,
        }
    }

    fn staged(&mut self) -> Result<&mut ticktable::Transaction> {
        let (_, transaction) = self
            .open
            .as_mut()
            .ok_or_else(|| Error::closed("transaction"))?;
        Ok(transaction)
    }

    fn write(&mut self, write: Write, data: &Bound<'_, PyAny>) -> Result<()> {
        protect_thread();
        let mut rows = 0;
        self.staged()?.all_or_nothing(|transaction| {
            data::stage(transaction, write, data).map(|staged| rows = staged)
        })?;
        self.rows = self.rows.saturating_add(rows);
        Ok(())
    }

    /// Stages a change that may touch every row.
    fn alter(
        &mut self,
        change: impl FnOnce(&mut ticktable::Transaction) -> ticktable::Result<()>,
    ) -> Result<()> {
        change(self.staged()?)?;
        self.rows = usize::MAX;
        Ok(())
    }
}

#[pymethods]
impl Transaction {
    /// Stage a `Table.append`.
    fn append(&mut self, data: &Bound<'_, PyAny>) -> Result<()> {
        self.write(Write::Append, data)
    }

    /// Stage a `Table.upsert`.
    fn upsert(&mut self, data: &Bound<'_, PyAny>) -> Result<()> {
        self.write(Write::Upsert, data)
    }

    /// Stage a `Table.delete`.
    fn delete(&mut self, keys: &Bound<'_, PyAny>) -> Result<()> {
        self.write(Write::Delete, keys)
    }

    /// Stage a `Table.replace`.
    fn replace(&mut self, data: &Bound<'_, PyAny>) -> Result<()> {
        self.write(Write::Replace, data)
    }

    /// Stage a `Table.shift`.
    fn shift(&mut self, first: i128, last: i128, by: i128) -> Result<()> {
        self.alter(|transaction| transaction.shift(first, last, by))
    }

    /// Stage a `Table.add_column`.
    fn add_column(&mut self, name: &str, r#type: &Bound<'_, PyAny>) -> Result<()> {
        let data_type = schema::data_type(r#type)?;
        self.alter(|transaction| transaction.add_column(name, data_type))
    }

    /// Stage a `Table.drop_column`.
    fn drop_column(&mut self, name: &str) -> Result<()> {
        self.alter(|transaction| transaction.drop_column(name))
    }

    /// Stage a `Table.rename_column`.
    fn rename_column(&mut self, old: &str, new: &str) -> Result<()> {
        self.alter(|transaction| transaction.rename_column(old, new))
    }

    /// Stage a `Table.cast_column`.
    fn cast_column(&mut self, name: &str, r#type: &Bound<'_, PyAny>) -> Result<()> {
        let data_type = schema::data_type(r#type)?;
        self.alter(|transaction| transaction.cast_column(name, data_type))
    }

    /// Stage a `Table.rollback`. To give up the transaction itself, use `abort`.
    fn rollback(&mut self, version: &Bound<'_, PyAny>) -> Result<()> {
        let target = arguments::version_or_tag(version)?;
        self.alter(|transaction| transaction.rollback(target))
    }

    /// Record the position of a source with the commit. It may go backwards.
    fn set_position(&mut self, source: &str, sequence: &Bound<'_, PyAny>) -> Result<()> {
        let sequence = arguments::count("sequence", sequence)?;
        Ok(self.staged()?.set_position(source, sequence)?)
    }

    /// Commit now, and return the version. If it raises, the transaction stays open.
    fn commit(&mut self, py: Python<'_>) -> Result<Option<Version>> {
        let (table, transaction) = self
            .open
            .as_mut()
            .ok_or_else(|| Error::closed("transaction"))?;
        self.version = commit(py, table, transaction, self.rows)?;
        self.open = None;
        Ok(self.version)
    }

    /// Close the transaction, and commit nothing.
    fn abort(&mut self) {
        self.open = None;
    }

    fn __repr__(&self) -> String {
        match (&self.open, self.version) {
            (Some((table, _)), _) => format!("<ticktable.Transaction on {:?}>", table.name()),
            (None, Some(version)) => format!("<ticktable.Transaction, committed as {version}>"),
            (None, None) => "<ticktable.Transaction, closed>".into(),
        }
    }

    fn __enter__(mut this: PyRefMut<'_, Self>) -> Result<PyRefMut<'_, Self>> {
        this.staged()?;
        Ok(this)
    }

    #[pyo3(signature = (kind, _error, _traceback, /))]
    fn __exit__(
        &mut self,
        kind: &Bound<'_, PyAny>,
        _error: &Bound<'_, PyAny>,
        _traceback: &Bound<'_, PyAny>,
    ) -> Result<()> {
        let wanted = kind.is_none() && self.open.is_some();
        let outcome = if wanted {
            self.commit(kind.py()).map(drop)
        } else {
            Ok(())
        };
        self.abort();
        outcome
    }
}
