//! The class `Update`. Each attribute is built when it is read.

use std::sync::Arc;

use pyo3::prelude::*;
use ticktable::Version;

use crate::error::Result;
use crate::names::Names;
use crate::rows::{Held, Part, Rows};
use crate::{schema, value};

/// The net change from one version to a later one. Apply it in order: remove, shift, add, modify.
///
/// The `*_at` positions are `None` on a keyed, unsorted table without a viewport.
#[pyclass(module = "ticktable", frozen)]
pub struct Update {
    update: Arc<ticktable::Update>,
    names: Arc<Names>,
}

impl Update {
    pub fn new(update: ticktable::Update, names: Arc<Names>) -> Self {
        Self {
            update: Arc::new(update),
            names,
        }
    }

    fn part(&self, part: Part) -> Rows {
        Rows::new(Held::Update(self.update.clone(), part), self.names.clone())
    }
}

#[pymethods]
impl Update {
    /// The version that the update leads to.
    #[getter]
    fn version(&self) -> Version {
        self.update.version()
    }

    /// When that version was committed, in UTC.
    #[getter]
    fn committed_at<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        value::datetime_of(py, self.update.committed_at())
    }

    /// `committed_at` on the scale of `time.time_ns()`.
    #[getter]
    fn committed_at_ns(&self) -> u64 {
        value::nanos_of(self.update.committed_at())
    }

    /// How many rows the whole table has at that version.
    #[getter]
    fn table_rows(&self) -> u64 {
        self.update.table_rows()
    }

    /// Whether to start afresh: `added` then holds every row.
    #[getter]
    fn is_snapshot(&self) -> bool {
        self.update.is_snapshot()
    }

    /// The columns of every part.
    #[getter]
    fn schema<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyAny>> {
        schema::to_python(py, self.update.schema().clone())
    }

    /// Rows that are gone, with their last values.
    #[getter]
    fn removed(&self) -> Rows {
        self.part(ticktable::Update::removed)
    }

    /// For each removed row, whether retention took it.
    #[getter]
    fn expired(&self) -> Vec<bool> {
        self.update.expired().collect()
    }

    /// `(first, last, by)` for each range of keys that moved.
    #[getter]
    fn shifts(&self) -> Vec<(i128, i128, i128)> {
        self.update
            .shifts()
            .iter()
            .map(|shift| (shift.first, shift.last, shift.by))
            .collect()
    }

    /// New rows.
    #[getter]
    fn added(&self) -> Rows {
        self.part(ticktable::Update::added)
    }

    /// Changed rows, whole, as they are now.
    #[getter]
    fn modified(&self) -> Rows {
        self.part(ticktable::Update::modified)
    }

    /// The rows of `modified` as they were, in the same order.
    #[getter]
    fn previous(&self) -> Rows {
        self.part(ticktable::Update::previous)
    }

    /// The columns in which a modified row changed.
    #[getter]
    fn modified_columns(&self) -> Vec<&str> {
        self.update.modified_columns().collect()
    }

    /// Where the removed rows were.
    #[getter]
    fn removed_at(&self) -> Option<Vec<u64>> {
        self.update.removed_at().map(Iterator::collect)
    }

    /// Where the modified rows were.
    #[getter]
    fn previous_at(&self) -> Option<Vec<u64>> {
        self.update.previous_at().map(Iterator::collect)
    }

    /// Where the added rows are.
    #[getter]
    fn added_at(&self) -> Option<Vec<u64>> {
        self.update.added_at().map(Iterator::collect)
    }

    /// Where the modified rows are.
    #[getter]
    fn modified_at(&self) -> Option<Vec<u64>> {
        self.update.modified_at().map(Iterator::collect)
    }

    fn __repr__(&self) -> String {
        let update = &self.update;
        let (version, added) = (update.version(), update.added().len());
        if update.is_snapshot() {
            return format!("<ticktable.Update to version {version}: a snapshot of {added} rows>");
        }
        format!(
            "<ticktable.Update to version {version}: {} removed, {} shifts, {added} added, {} modified>",
            update.removed().len(),
            update.shifts().len(),
            update.modified().len(),
        )
    }
}
