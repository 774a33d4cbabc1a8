//! Column names as interned Python strings, so that a row goes to and from a dict without a look at
//! their text.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use ticktable::Row;

use crate::error::Result;
use crate::{lock, value};

/// The names of the schema that was last asked for.
#[derive(Default)]
pub struct Names(Mutex<Option<Py<Columns>>>);

/// A Python object, as those are shared without an atomic operation.
#[pyclass(frozen)]
pub struct Columns {
    schema: SchemaRef,
    pub names: Vec<Py<PyString>>,
    /// A row of nulls. To copy it and set its values is quicker than to fill an empty dict.
    blank: Py<PyDict>,
}

impl Names {
    #[inline]
    pub fn of<'py>(&self, py: Python<'py>, schema: &SchemaRef) -> Result<Bound<'py, Columns>> {
        if let Some(known) = &*lock(&self.0)
            && Arc::ptr_eq(&known.get().schema, schema)
        {
            return Ok(known.bind(py).clone());
        }
        let columns = Bound::new(py, Columns::new(py, schema)?)?;
        // Dropped after the lock is free.
        let _previous = lock(&self.0).replace(columns.clone().unbind());
        Ok(columns)
    }
}

impl Columns {
    #[cold]
    fn new(py: Python<'_>, schema: &SchemaRef) -> Result<Self> {
        let fields = schema.fields().iter();
        let names = fields.map(|field| PyString::intern(py, field.name()).unbind());
        let (names, blank) = (Vec::from_iter(names), PyDict::new(py));
        for name in &names {
            blank.set_item(name, py.None())?;
        }
        Ok(Self {
            schema: schema.clone(),
            names,
            blank: blank.unbind(),
        })
    }
}

/// A row as a dict. `columns` are those of its schema.
pub fn row_dict<'py>(columns: &Bound<'py, Columns>, row: &Row<'_>) -> Result<Bound<'py, PyDict>> {
    let (py, Columns { names, blank, .. }) = (columns.py(), columns.get());
    let dict = blank.bind(py).copy()?;
    for (column, name) in names.iter().enumerate() {
        dict.set_item(name.bind(py), value::to_python(py, row.value(column)?)?)?;
    }
    Ok(dict)
}
