//! Deephaven's nulls: one reserved value of each fixed-width type.

use arrow_array::{Array, ArrayRef, make_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;

use crate::error::Result;

/// The bytes of the value that stands for null in a type, if one does.
fn reserved(data_type: &DataType) -> Option<&'static [u8]> {
    use DataType::*;
    Some(match data_type {
        Int8 => const { &i8::MIN.to_le_bytes() },
        Int16 => const { &i16::MIN.to_le_bytes() },
        UInt16 => const { &u16::MAX.to_le_bytes() },
        Int32 | Date32 | Time32(_) => const { &i32::MIN.to_le_bytes() },
        Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) => {
            const { &i64::MIN.to_le_bytes() }
        }
        Float32 => const { &f32::MIN.to_le_bytes() },
        Float64 => const { &f64::MIN.to_le_bytes() },
        _ => return None,
    })
}

/// The values of a fixed-width array, with the reserved one wherever it is null.
pub(super) fn fill(values: Buffer, nulls: &NullBuffer, data_type: &DataType) -> Buffer {
    let Some(reserved) = reserved(data_type) else {
        return values;
    };
    let mut filled = values.to_vec();
    for (value, is_valid) in filled.chunks_exact_mut(reserved.len()).zip(nulls) {
        if !is_valid {
            value.copy_from_slice(reserved);
        }
    }
    filled.into()
}

/// The array, null wherever it holds the reserved value.
pub(super) fn restore(array: ArrayRef) -> Result<ArrayRef> {
    let data = array.to_data();
    if let DataType::List(_) = data.data_type() {
        let items = restore(make_array(data.child_data()[0].clone()))?.to_data();
        return Ok(make_array(
            data.into_builder().child_data(vec![items]).build()?,
        ));
    }
    let Some(reserved) = reserved(data.data_type()) else {
        return Ok(array);
    };
    let values = data.buffers()[0].chunks_exact(reserved.len());
    let values = values.skip(data.offset()).take(data.len());
    let found: NullBuffer = values.map(|value| value != reserved).collect();
    let nulls = NullBuffer::union(data.nulls(), Some(&found));
    Ok(make_array(data.into_builder().nulls(nulls).build()?))
}
