//! Schemas and rows as capsules.
//!
//! The stream's callbacks are our own, since arrow's lose a map's `keys_sorted` and need the
//! batches before a consumer asks for them. DuckDB opens streams only to read their schema.

use std::ffi::{CString, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, vec};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::ffi::Flags;
use arrow_schema::{DataType, Schema};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use super::{SCHEMA, STREAM, child_types};
use crate::error::Result;

const EIO: c_int = 5;

pub fn schema_capsule<'py>(py: Python<'py>, schema: &Schema) -> Result<Bound<'py, PyCapsule>> {
    Ok(PyCapsule::new_with_value(
        py,
        export_schema(schema)?,
        SCHEMA,
    )?)
}

pub fn stream_capsule(py: Python<'_>, rows: ticktable::Rows) -> Result<Bound<'_, PyCapsule>> {
    let state = Box::new(Stream {
        rows,
        batches: None,
        last_error: None,
    });
    let stream = FFI_ArrowArrayStream {
        get_schema: Some(get_schema),
        get_next: Some(get_next),
        get_last_error: Some(get_last_error),
        release: Some(release),
        private_data: Box::into_raw(state).cast(),
    };
    Ok(PyCapsule::new_with_value(py, stream, STREAM)?)
}

fn export_schema(
    schema: &Schema,
) -> std::result::Result<FFI_ArrowSchema, arrow_schema::ArrowError> {
    let mut exported = FFI_ArrowSchema::try_from(schema)?;
    mark_sorted_maps(&mut exported, &DataType::Struct(schema.fields().clone()));
    Ok(exported)
}

/// arrow sets this flag for the type, and then overwrites it with the flags of the field.
fn mark_sorted_maps(exported: &mut FFI_ArrowSchema, data_type: &DataType) {
    if matches!(data_type, DataType::Map(_, true)) {
        exported.flags |= Flags::MAP_KEYS_SORTED.bits();
    }
    for (index, child_type) in child_types(data_type).into_iter().enumerate() {
        // SAFETY: arrow exported a child or a dictionary for each type, which `exported` owns.
        let child = unsafe {
            match data_type {
                DataType::Dictionary(..) => &mut *exported.dictionary,
                _ => &mut **exported.children.add(index),
            }
        };
        mark_sorted_maps(child, child_type);
    }
}

struct Stream {
    rows: ticktable::Rows,
    batches: Option<vec::IntoIter<RecordBatch>>,
    last_error: Option<CString>,
}

impl Stream {
    /// The next batch, or a released array at the end.
    fn next(&mut self) -> ticktable::Result<FFI_ArrowArray> {
        let batches = match &mut self.batches {
            Some(batches) => batches,
            unread => unread.insert(self.rows.batches()?.into_iter()),
        };
        let export = |batch| FFI_ArrowArray::new(&StructArray::from(batch).into());
        Ok(batches.next().map_or_else(FFI_ArrowArray::empty, export))
    }
}

/// Writes what `produce` gives to `out`, or keeps its error for `get_last_error`.
///
/// # Safety
/// `stream` came from [`stream_capsule`], is not released and is used by one thread at a time.
/// `out` may be written to.
unsafe fn answer<T, E: ToString>(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut T,
    produce: impl FnOnce(&mut Stream) -> std::result::Result<T, E>,
) -> c_int {
    // SAFETY: by this function's contract, the private data is a live `Stream` that we alone use.
    let state = unsafe { &mut *(*stream).private_data.cast::<Stream>() };
    let message = match catch_unwind(AssertUnwindSafe(|| produce(state))) {
        Ok(Ok(value)) => {
            // SAFETY: `out` may be written to, and holds nothing to drop.
            unsafe { out.write_unaligned(value) };
            return 0;
        }
        Ok(Err(error)) => error.to_string(),
        Err(_) => "ticktable panicked while exporting rows".into(),
    };
    state.last_error = CString::new(message.replace('\0', " ")).ok();
    EIO
}

unsafe extern "C" fn get_schema(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowSchema,
) -> c_int {
    // SAFETY: the C stream interface asks of a consumer what `answer` asks of us.
    unsafe { answer(stream, out, |state| export_schema(state.rows.schema())) }
}

unsafe extern "C" fn get_next(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut FFI_ArrowArray,
) -> c_int {
    // SAFETY: the C stream interface asks of a consumer what `answer` asks of us.
    unsafe { answer(stream, out, Stream::next) }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: a consumer calls this only on a stream that it has not released.
    let state = unsafe { &*(*stream).private_data.cast::<Stream>() };
    state
        .last_error
        .as_deref()
        .map_or(ptr::null(), |text| text.as_ptr())
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: the private data is the box from `stream_capsule`. Clearing `release` marks the
    // stream as released, so it is freed once.
    unsafe {
        (*stream).release = None;
        drop(Box::from_raw((*stream).private_data.cast::<Stream>()));
    }
}
