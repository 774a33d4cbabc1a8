//! Types and data from capsules.
//!
//! As the C data interface requires, a producer is trusted that its pointers and lengths are true.
//! What lies in the buffers is checked, by [`tidy`].

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_schema::{DataType, Field, FieldRef};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use ticktable::limits;

use super::repair::repaired;
use super::tidy::tidy;
use super::{ARRAY, SCHEMA, STREAM};
use crate::error::{Result, invalid, type_of};

pub fn offers_data(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let py = object.py();
    Ok(object.hasattr(intern!(py, "__arrow_c_array__"))?
        || object.hasattr(intern!(py, "__arrow_c_stream__"))?)
}

pub fn offers_schema(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    object.hasattr(intern!(object.py(), "__arrow_c_schema__"))
}

/// A type, a field or a schema. The last comes as a struct with the schema's metadata.
pub fn import_field(object: &Bound<'_, PyAny>) -> Result<Field> {
    field_in(
        &object
            .getattr(intern!(object.py(), "__arrow_c_schema__"))?
            .call0()?,
    )
}

/// The arrays of one producer, all of one type. Rows come as struct arrays.
pub struct Chunks {
    field: Field,
    source: Source,
}

enum Source {
    Array(Option<FFI_ArrowArray>),
    Stream(FFI_ArrowArrayStream),
}

impl Chunks {
    pub fn import(object: &Bound<'_, PyAny>) -> Result<Self> {
        let py = object.py();
        if let Some(export) = object.getattr_opt(intern!(py, "__arrow_c_array__"))? {
            let (schema, array): (Bound<'_, PyAny>, Bound<'_, PyAny>) =
                export.call0()?.extract()?;
            let field = field_in(&schema)?;
            // SAFETY: a capsule of this name holds an ArrowArray, which a consumer may move out.
            let array = unsafe { FFI_ArrowArray::from_raw(pointer(&array, ARRAY)?) };
            if array.is_released() {
                return Err(invalid!("the Arrow array was already consumed"));
            }
            return Ok(Self {
                field,
                source: Source::Array(Some(array)),
            });
        }
        let capsule = object.getattr(intern!(py, "__arrow_c_stream__"))?.call0()?;
        // SAFETY: a capsule of this name holds an ArrowArrayStream, which a consumer may move out.
        let mut stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer(&capsule, STREAM)?) };
        let field = py.detach(|| {
            let (callback, mut schema) = (stream.get_schema, FFI_ArrowSchema::empty());
            ask(&mut stream, callback, &mut schema)?;
            field_of(&schema)
        })?;
        Ok(Self {
            field,
            source: Source::Stream(stream),
        })
    }

    pub fn field(&self) -> &Field {
        &self.field
    }

    pub fn next_array(&mut self, py: Python<'_>) -> Result<Option<ArrayRef>> {
        let array = match &mut self.source {
            Source::Array(array) => array.take(),
            Source::Stream(stream) => {
                py.check_signals()?;
                let (callback, mut array) = (stream.get_next, FFI_ArrowArray::empty());
                // A producer may run a whole query here, on threads that need the GIL.
                py.detach(|| ask(stream, callback, &mut array))?;
                (!array.is_released()).then_some(array)
            }
        };
        array
            .map(|array| checked(array, self.field.data_type()))
            .transpose()
    }

    pub fn next_batch(&mut self, py: Python<'_>) -> Result<Option<RecordBatch>> {
        let Some(array) = self.next_array(py)? else {
            return Ok(None);
        };
        match array.as_struct_opt() {
            Some(rows) if rows.null_count() == 0 => Ok(Some(rows.into())),
            _ => Err(invalid!("Arrow data must be rows, and none of them null")),
        }
    }
}

fn pointer<T>(object: &Bound<'_, PyAny>, name: &CStr) -> Result<*mut T> {
    let capsule = object.cast::<PyCapsule>().ok();
    match capsule.and_then(|capsule| capsule.pointer_checked(Some(name)).ok()) {
        Some(pointer) => Ok(pointer.as_ptr().cast()),
        None => Err(invalid!(
            "expected a capsule named {name:?}, not {}",
            type_of(object)
        )),
    }
}

fn field_in(capsule: &Bound<'_, PyAny>) -> Result<Field> {
    // SAFETY: a capsule of this name holds an ArrowSchema, and outlives the borrow.
    field_of(unsafe { &*pointer(capsule, SCHEMA)? })
}

fn field_of(schema: &FFI_ArrowSchema) -> Result<Field> {
    if schema.release.is_none() {
        return Err(invalid!("the Arrow schema was already consumed"));
    }
    // arrow recurses without a bound. A map is two levels here, and the schema itself is one.
    if !is_within(schema, 2 * limits::NESTING + 2) {
        return Err(invalid!(
            "a type is nested more than {} deep",
            limits::NESTING
        ));
    }
    Ok(without_polars_enums(Field::try_from(schema)?))
}

/// polars lists the values of an `Enum` in metadata, and reads any other value as null. A table
/// takes any value, so it keeps such a column as a plain dictionary.
fn without_polars_enums(mut field: Field) -> Field {
    use DataType::*;
    let plain = |child: &FieldRef| Arc::new(without_polars_enums(Field::clone(child)));
    field
        .metadata_mut()
        .retain(|key, _| !key.starts_with("_PL_ENUM_VALUES"));
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(plain).collect()),
        List(item) => List(plain(item)),
        LargeList(item) => LargeList(plain(item)),
        FixedSizeList(item, size) => FixedSizeList(plain(item), *size),
        Map(entries, sorted) => Map(plain(entries), *sorted),
        _ => return field,
    };
    field.with_data_type(data_type)
}

fn is_within(schema: &FFI_ArrowSchema, levels: usize) -> bool {
    let mut below = schema.children().chain(schema.dictionary());
    levels > 0 && below.all(|child| is_within(child, levels - 1))
}

type Callback<T> = unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int;

/// Calls one of the stream's own callbacks.
fn ask<T>(
    stream: &mut FFI_ArrowArrayStream,
    callback: Option<Callback<T>>,
    out: &mut T,
) -> Result<()> {
    let Some(callback) = callback.filter(|_| stream.release.is_some()) else {
        return Err(invalid!("the Arrow stream was already consumed"));
    };
    // SAFETY: the stream is not released, and `out` is a released struct for it to fill.
    let code = unsafe { callback(stream, out) };
    if code == 0 {
        return Ok(());
    }
    // SAFETY: after a failed call, `get_last_error` gives null or text that lasts until the next.
    let cause = unsafe {
        let text = stream
            .get_last_error
            .map(|get| get(stream))
            .filter(|text| !text.is_null());
        text.map(|text| CStr::from_ptr(text).to_string_lossy().into_owned())
    };
    Err(invalid!(
        "the Arrow stream failed: {}",
        cause.unwrap_or_else(|| format!("error {code}"))
    ))
}

fn checked(array: FFI_ArrowArray, data_type: &DataType) -> Result<ArrayRef> {
    // SAFETY: the producer gave this array with this type. `tidy` validates it before any use.
    let data = unsafe { from_ffi_and_data_type(repaired(array, data_type), data_type.clone()) }?;
    Ok(make_array(tidy(&data, 0, data.len())?))
}
