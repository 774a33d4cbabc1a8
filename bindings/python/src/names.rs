//! Column names as interned Python strings, so that a row becomes a dict without hashing text.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use ticktable::Row;

use crate::error::Result;
use crate::{lock, value};

/// The names of the schema that was last asked for.
#[derive(Default)]
pub struct Names(Mutex<Option<(SchemaRef, Py<PyTuple>)>>);

impl Names {
    pub fn of<'py>(&self, py: Python<'py>, schema: &SchemaRef) -> Result<Bound<'py, PyTuple>> {
        if let Some((known, names)) = &*lock(&self.0)
            && Arc::ptr_eq(known, schema)
        {
            return Ok(names.bind(py).clone());
        }
        let fields = schema.fields().iter();
        let names = PyTuple::new(py, fields.map(|field| PyString::intern(py, field.name())))?;
        *lock(&self.0) = Some((schema.clone(), names.clone().unbind()));
        Ok(names)
    }
}

/// A row as a dict. `names` are those of its schema.
pub fn row_dict<'py>(names: &Bound<'py, PyTuple>, row: &Row<'_>) -> Result<Bound<'py, PyDict>> {
    let py = names.py();
    let dict = PyDict::new(py);
    for (column, name) in names.iter_borrowed().enumerate() {
        dict.set_item(name, value::to_python(py, row.value(column)?)?)?;
    }
    Ok(dict)
}
