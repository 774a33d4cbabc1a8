//! Schemas and types, as Python declares and sees them.

use std::sync::Arc;

use arrow_schema::{DataType, Field, SchemaRef};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyString, PyType};
use ticktable::{parse_type, type_name};

use crate::arrow::{import_field, offers_data, offers_schema, schema_capsule};
use crate::columns::column_name;
use crate::error::{Result, invalid, type_of};
use crate::helper;
use crate::shutdown::protect_thread;

/// What `schema` gives where pyarrow is not installed. Any Arrow library can import it.
#[pyclass(module = "ticktable", frozen, eq)]
#[derive(PartialEq)]
pub struct Schema(pub SchemaRef);

#[pymethods]
impl Schema {
    /// The names of the columns.
    #[getter]
    fn names(&self) -> Vec<&String> {
        self.0.fields().iter().map(|field| field.name()).collect()
    }

    /// The types of the columns, as pyarrow prints them.
    #[getter]
    fn types(&self) -> Vec<String> {
        self.0
            .fields()
            .iter()
            .map(|field| type_name(field.data_type()))
            .collect()
    }

    fn __len__(&self) -> usize {
        self.0.fields().len()
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyCapsule>> {
        schema_capsule(py, &self.0)
    }

    fn __repr__(&self) -> String {
        let columns = self.names().into_iter().zip(self.types());
        columns
            .map(|(name, kind)| format!("{name}: {kind}"))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A `pyarrow.Schema` if pyarrow is installed, else a [`Schema`].
pub fn to_python(py: Python<'_>, schema: SchemaRef) -> Result<Bound<'_, PyAny>> {
    Ok(helper!(py, "ticktable._output", "schema")?.call1((Schema(schema),))?)
}

/// The schema that `object` declares, or `None` if it is data.
pub fn declared(object: &Bound<'_, PyAny>) -> Result<Option<SchemaRef>> {
    if offers_data(object)? {
        return Ok(None);
    }
    if offers_schema(object)? {
        return of_rows(&import_field(object)?).map(Some);
    }
    let Ok(dict) = object.cast::<PyDict>() else {
        return Ok(None);
    };
    let dict = dict.copy()?;
    for kind in dict.values() {
        let is_type = kind.is_instance_of::<PyString>()
            || kind.is_instance_of::<PyType>()
            || offers_schema(&kind)? && !offers_data(&kind)?;
        if !is_type {
            return Ok(None);
        }
    }
    let fields = dict.iter().map(|(name, kind)| {
        let name = column_name(&name)?;
        Ok(field(&kind)
            .map_err(|error| error.in_column(object.py(), name))?
            .with_name(name))
    });
    Ok(Some(Arc::new(arrow_schema::Schema::new(
        fields.collect::<Result<Vec<_>>>()?,
    ))))
}

/// The schema of rows that Arrow describes as one struct.
pub fn of_rows(rows: &Field) -> Result<SchemaRef> {
    let DataType::Struct(fields) = rows.data_type() else {
        return Err(invalid!(
            "expected columns with names, got {}",
            type_name(rows.data_type())
        ));
    };
    Ok(Arc::new(arrow_schema::Schema::new_with_metadata(
        fields.clone(),
        rows.metadata().clone(),
    )))
}

pub fn data_type(kind: &Bound<'_, PyAny>) -> Result<DataType> {
    Ok(field(kind)?.data_type().clone())
}

fn field(kind: &Bound<'_, PyAny>) -> Result<Field> {
    protect_thread();
    let name = if kind.is_instance_of::<PyType>() {
        &helper!(kind.py(), "ticktable._values", "type_name")?.call1((kind,))?
    } else {
        kind
    };
    if let Ok(name) = name.cast::<PyString>() {
        Ok(Field::new("", parse_type(name.to_str()?)?, true))
    } else if offers_schema(kind)? {
        import_field(kind)
    } else {
        Err(invalid!(
            "a type is a name such as \"int64\" or an Arrow type, not {}",
            type_of(kind)
        ))
    }
}
