//! A dict of columns: lists, and arrays of numpy, pandas or any Arrow library.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch, make_array, new_empty_array};
use arrow_buffer::{BooleanBuffer, MutableBuffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, Schema};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};
use ticktable::{Value, array_of_values, infer_type, parse_type};

use crate::arrow::Chunks;
use crate::error::{Result, invalid, type_of};
use crate::helper;
use crate::value::from_python;

pub fn column_name<'a>(name: &'a Bound<'_, PyAny>) -> Result<&'a str> {
    let text = name
        .cast::<PyString>()
        .ok()
        .and_then(|text| text.to_str().ok());
    text.ok_or_else(|| invalid!("a column name must be text, not {name:?}"))
}

/// Whether `object` holds several values, as a column or a list does. Text and dicts do not.
pub fn is_sequence(object: &Bound<'_, PyAny>) -> Result<bool> {
    Ok(object.is_instance_of::<PyList>()
        || object.is_exact_instance_of::<PyTuple>()
        || helper!(object.py(), "ticktable._input", "is_array")?
            .call1((object,))?
            .is_truthy()?)
}

/// The columns as batches. Python values take the type that `schema` gives their column, or
/// without a schema, one that fits them. There is at least one batch, unless there is no column.
pub fn batches(columns: &Bound<'_, PyDict>, schema: Option<&Schema>) -> Result<Vec<RecordBatch>> {
    let mut fields = Vec::new();
    let mut chunked = Vec::new();
    for (name, column) in columns.copy()? {
        let name = column_name(&name)?;
        let declared = schema.and_then(|schema| schema.field_with_name(name).ok());
        let (field, chunks) = read(&column, declared.map(Field::data_type), schema.is_none())
            .map_err(|error| error.in_column(columns.py(), name))?;
        fields.push(field.with_name(name).with_nullable(true));
        chunked.push(chunks);
    }
    let lengths = chunked
        .iter()
        .map(|chunks| chunks.iter().map(|chunk| chunk.len()).sum());
    let lengths: Vec<usize> = lengths.collect();
    let Some(&rows) = lengths.first() else {
        return Ok(Vec::new());
    };
    if let Some(other) = lengths.iter().position(|len| *len != rows) {
        let (first, name, len) = (fields[0].name(), fields[other].name(), lengths[other]);
        return Err(invalid!(
            "column {name:?} has {len} values, but {first:?} has {rows}"
        ));
    }
    let schema = Arc::new(Schema::new(fields));
    let batch = |arrays| Ok(RecordBatch::try_new(schema.clone(), arrays)?);
    if rows == 0 {
        return Ok(vec![RecordBatch::new_empty(schema)]);
    }
    aligned(chunked).map(batch).collect()
}

/// Cuts columns of one length wherever any of them starts a new chunk.
fn aligned(mut columns: Vec<Vec<ArrayRef>>) -> impl Iterator<Item = Vec<ArrayRef>> {
    for chunks in &mut columns {
        chunks.retain(|chunk| !chunk.is_empty());
        chunks.reverse();
    }
    std::iter::from_fn(move || {
        let heads: Vec<_> = columns.iter_mut().map(Vec::pop).collect::<Option<_>>()?;
        let len = heads.iter().map(|head| head.len()).min()?;
        for (chunks, head) in columns.iter_mut().zip(&heads) {
            chunks.extend((head.len() > len).then(|| head.slice(len, head.len() - len)));
        }
        Some(heads.iter().map(|head| head.slice(0, len)).collect())
    })
}

fn read(
    column: &Bound<'_, PyAny>,
    declared: Option<&DataType>,
    is_new: bool,
) -> Result<(Field, Vec<ArrayRef>)> {
    let py = column.py();
    if !is_sequence(column)? {
        return Err(invalid!(
            "expected a list or an array, not {}",
            type_of(column)
        ));
    }
    let column = helper!(py, "ticktable._input", "column")?.call1((column,))?;
    let array = if let Ok(list) = column.cast::<PyList>() {
        let objects: Vec<_> = list.iter().collect();
        let values = objects
            .iter()
            .map(from_python)
            .collect::<Result<Vec<Value<'_>>>>()?;
        match declared {
            Some(data_type) => array_of_values(&values, data_type)?,
            None if is_new => array_of_values(&values, &infer_type(&values)?)?,
            // The core refuses the unknown column, whatever it holds.
            None => arrow_array::new_null_array(&DataType::Null, values.len()),
        }
    } else if column.is_instance_of::<PyTuple>() {
        flat(&column)?
    } else {
        let mut source = Chunks::import(&column)?;
        let chunks = std::iter::from_fn(|| source.next_array(py).transpose());
        let chunks = chunks.collect::<Result<_>>()?;
        return Ok((source.field().clone(), chunks));
    };
    Ok((Field::new("", array.data_type().clone(), true), vec![array]))
}

/// Reads an `_input.Flat`. It copies, since callers refill numpy arrays while a transaction is open.
fn flat(column: &Bound<'_, PyAny>) -> Result<ArrayRef> {
    let py = column.py();
    let (kind, bytes, missing): (String, PyBuffer<u8>, Option<PyBuffer<u8>>) = column.extract()?;
    let bits = |flags: &PyBuffer<u8>| -> Result<BooleanBuffer> {
        let flags = flags.to_vec(py)?;
        Ok(BooleanBuffer::collect_bool(flags.len(), |row| {
            flags[row] != 0
        }))
    };
    let nulls = missing
        .as_ref()
        .map(bits)
        .transpose()?
        .map(|missing| NullBuffer::new(!&missing));
    let data_type = parse_type(&kind)?;
    let Some(width) = data_type.primitive_width() else {
        return Ok(Arc::new(BooleanArray::new(bits(&bytes)?, nulls)));
    };
    if bytes.len_bytes() == 0 {
        return Ok(new_empty_array(&data_type));
    }
    let mut values = MutableBuffer::from_len_zeroed(bytes.len_bytes());
    bytes.copy_to_slice(py, values.as_slice_mut())?;
    let node = ArrayData::builder(data_type)
        .len(values.len() / width)
        .nulls(nulls);
    Ok(make_array(node.add_buffer(values.into()).build()?))
}
