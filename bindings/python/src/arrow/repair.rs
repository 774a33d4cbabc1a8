//! Mends two things that producers send and arrow's import cannot take.
//!
//! - polars gives a null array one buffer, where arrow expects none.
//! - The interface allows unaligned buffers, but arrow reads the last offset of a string array
//!   before it aligns anything.
//!
//! A producer's structs are not ours to change, so arrow gets a copy of them. The data stays put.

use std::ffi::c_void;
use std::sync::Arc;
use std::{ptr, slice};

use arrow_array::ffi::FFI_ArrowArray;
use arrow_buffer::Buffer;
use arrow_schema::DataType::{self, *};

use super::child_types;

/// `array` must have the layout of `data_type`.
pub unsafe fn repaired(array: FFI_ArrowArray, data_type: &DataType) -> FFI_ArrowArray {
    if !needs_repair(&array, data_type) {
        return array;
    }
    let original = Arc::new(array);
    // SAFETY: the caller's promise.
    unsafe { stand_in(&original, data_type, &original) }
}

/// The children of an array with their types. A dictionary counts as the only child.
fn children<'a>(
    array: &'a FFI_ArrowArray,
    data_type: &'a DataType,
) -> impl Iterator<Item = (&'a FFI_ArrowArray, &'a DataType)> {
    let children = (0..array.num_children()).map(|index| array.child(index));
    children
        .chain(array.dictionary())
        .zip(child_types(data_type))
}

/// The width of the offsets of a string array, if they are not aligned to it.
fn unaligned_width(array: &FFI_ArrowArray, data_type: &DataType) -> Option<usize> {
    let width = match data_type {
        Utf8 | Binary => 4,
        LargeUtf8 | LargeBinary => 8,
        _ => return None,
    };
    (!array.is_empty() && !array.buffer(1).addr().is_multiple_of(width)).then_some(width)
}

fn needs_repair(array: &FFI_ArrowArray, data_type: &DataType) -> bool {
    data_type.is_null() && array.num_buffers() > 0
        || unaligned_width(array, data_type).is_some()
        || children(array, data_type).any(|(child, data_type)| needs_repair(child, data_type))
}

/// What a stand-in points into.
struct Parts {
    _original: Arc<FFI_ArrowArray>,
    _offsets: Option<Buffer>,
    _children: Vec<FFI_ArrowArray>,
    buffers: Vec<*const c_void>,
    child_pointers: Vec<*mut FFI_ArrowArray>,
}

/// `array` must have the layout of `data_type`, and be a part of `original`.
unsafe fn stand_in(
    array: &FFI_ArrowArray,
    data_type: &DataType,
    original: &Arc<FFI_ArrowArray>,
) -> FFI_ArrowArray {
    let count = if data_type.is_null() {
        0
    } else {
        array.num_buffers()
    };
    let mut buffers: Vec<_> = (0..count).map(|index| array.buffer(index).cast()).collect();
    let offsets = unaligned_width(array, data_type).map(|width| {
        let bytes = (array.offset() + array.len() + 1) * width;
        // SAFETY: a string array that is not empty has this many bytes of offsets.
        let aligned = Buffer::from(unsafe { slice::from_raw_parts(array.buffer(1), bytes) });
        buffers[1] = aligned.as_ptr().cast();
        aligned
    });
    let mut children: Vec<_> = children(array, data_type)
        // SAFETY: the children of such an array have the layouts of their types.
        .map(|(child, data_type)| unsafe { stand_in(child, data_type, original) })
        .collect();
    let mut child_pointers: Vec<_> = children.iter_mut().map(ptr::from_mut).collect();
    let dictionary = array.dictionary().and_then(|_| child_pointers.pop());
    let mut parts = Box::new(Parts {
        _original: original.clone(),
        _offsets: offsets,
        _children: children,
        buffers,
        child_pointers,
    });
    FFI_ArrowArray {
        length: array.length,
        null_count: array.null_count,
        offset: array.offset,
        n_buffers: count as i64,
        n_children: parts.child_pointers.len() as i64,
        buffers: parts.buffers.as_mut_ptr(),
        children: parts.child_pointers.as_mut_ptr(),
        dictionary: dictionary.unwrap_or(ptr::null_mut()),
        release: Some(release),
        private_data: Box::into_raw(parts).cast(),
    }
}

unsafe extern "C" fn release(array: *mut FFI_ArrowArray) {
    // SAFETY: the private data is the box from `stand_in`. Clearing `release` marks the array as
    // released, so it is freed once.
    unsafe {
        (*array).release = None;
        drop(Box::from_raw((*array).private_data.cast::<Parts>()));
    }
}
