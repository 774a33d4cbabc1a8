//! Turns imported arrays into ones that arrow reads rightly, and validates them.
//!
//! arrow's import aligns buffers and checks nothing. Beyond that:
//! - It applies the offset of a sliced struct twice to a struct inside it.
//! - It leaves an empty slice of strings with an offset past its empty data buffer.
//! - Its validation reads all that a slice was cut from, so a table written slice by slice would
//!   take quadratic time.

use arrow_array::OffsetSizeTrait;
use arrow_buffer::{Buffer, ScalarBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::DataType::*;
use arrow_schema::UnionMode;

use crate::error::{Result, invalid};

/// The most values in an array whose length costs its producer no memory. Converting it does.
const UNBACKED_VALUES: usize = 1 << 28;

/// Rows `start..start + len` of `data`, valid, with children cut to what those rows use.
pub fn tidy(data: &ArrayData, start: usize, len: usize) -> Result<ArrayData> {
    let data_type = data.data_type();
    if start + len > data.len() {
        return Err(invalid!(
            "bad Arrow data: a {data_type} array is shorter than its parent"
        ));
    }
    if len > UNBACKED_VALUES && matches!(data_type, Null | RunEndEncoded(..)) {
        return Err(invalid!(
            "a null or run-end encoded array has more than {UNBACKED_VALUES} values: write it in parts"
        ));
    }
    if len == 0 && !matches!(data_type, Dictionary(..)) {
        return Ok(ArrayData::new_empty(data_type));
    }
    let at = data.offset() + start;
    let children = |start, len| -> Result<Vec<_>> {
        data.child_data()
            .iter()
            .map(|child| tidy(child, start, len))
            .collect()
    };
    let node = ArrayData::builder(data_type.clone())
        .len(len)
        .nulls(data.nulls().map(|nulls| nulls.slice(start, len)));
    let node = match data_type {
        Utf8 => return text::<i32>(node, data, at, len),
        LargeUtf8 => return text::<i64>(node, data, at, len),
        List(_) | Map(..) => list::<i32>(node, data, at, len)?,
        LargeList(_) => list::<i64>(node, data, at, len)?,
        Struct(_) => node.child_data(children(at, len)?),
        FixedSizeList(_, size) => {
            let size = usize::try_from(*size).map_err(|_| invalid!("{data_type} is no type"))?;
            node.child_data(children(at * size, len * size)?)
        }
        Union(_, UnionMode::Sparse) => node
            .add_buffer(data.buffers()[0].slice_with_length(at, len))
            .child_data(children(at, len)?),
        _ => {
            let whole = data
                .child_data()
                .iter()
                .map(|child| tidy(child, 0, child.len()));
            node.offset(at)
                .buffers(data.buffers().to_vec())
                .child_data(whole.collect::<Result<_>>()?)
        }
    };
    Ok(node.build()?)
}

/// The `len + 1` offsets from `at`, checked to ascend from zero or more up to at most `limit`.
fn offsets<O: OffsetSizeTrait>(
    data: &ArrayData,
    at: usize,
    len: usize,
    limit: usize,
) -> Result<ScalarBuffer<O>> {
    let offsets = ScalarBuffer::<O>::new(data.buffers()[0].clone(), at, len + 1);
    // A fold has no early exit, so it is vectorised.
    let ascend = offsets
        .iter()
        .zip(&offsets[1..])
        .fold(true, |all, (a, b)| all & (a <= b));
    if !ascend || offsets[0] < O::usize_as(0) || offsets[len].as_usize() > limit {
        return Err(invalid!(
            "bad Arrow data: offsets are out of order or out of bounds"
        ));
    }
    Ok(offsets)
}

fn list<O: OffsetSizeTrait>(
    node: ArrayDataBuilder,
    data: &ArrayData,
    at: usize,
    len: usize,
) -> Result<ArrayDataBuilder> {
    let items = &data.child_data()[0];
    let offsets = offsets::<O>(data, at, len, items.len())?;
    let (first, last) = (offsets[0], offsets[len]);
    let from_zero: Buffer = match first.as_usize() {
        0 => offsets.into_inner(),
        _ => offsets.iter().map(|offset| *offset - first).collect(),
    };
    let items = tidy(items, first.as_usize(), (last - first).as_usize())?;
    Ok(node.add_buffer(from_zero).add_child_data(items))
}

fn text<O: OffsetSizeTrait>(
    node: ArrayDataBuilder,
    data: &ArrayData,
    at: usize,
    len: usize,
) -> Result<ArrayData> {
    let bytes = &data.buffers()[1];
    let offsets = offsets::<O>(data, at, len, bytes.len())?;
    let first = offsets[0].as_usize();
    let used = &bytes[first..offsets[len].as_usize()];
    let splits_cleanly = |text: &str| {
        offsets
            .iter()
            .all(|offset| text.is_char_boundary(offset.as_usize() - first))
    };
    if !used.is_ascii() && !str::from_utf8(used).is_ok_and(splits_cleanly) {
        return Err(invalid!("bad Arrow data: a string is not valid UTF-8"));
    }
    let node = node
        .add_buffer(offsets.into_inner())
        .add_buffer(bytes.clone());
    // SAFETY: the offsets are aligned, ascend within `bytes`, and cut it into valid UTF-8.
    Ok(unsafe { node.build_unchecked() })
}
