//! Typed arrays and apache-arrow data as record batches.
//!
//! Buffers are copied and then validated: JavaScript may change or detach them before the commit.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, RecordBatch, RecordBatchOptions, UnionArray, make_array, new_empty_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, Schema};
use napi::bindgen_prelude::Uint8Array;
use napi_derive::napi;
use ticktable::Result;

use crate::error::refused;

/// One Arrow array. A batch is a struct array.
#[napi(object, object_to_js = false)]
pub struct ArraySource {
    pub length: u32,
    /// Where the array starts in its bitmaps. Its other buffers are already sliced.
    pub first_bit: u32,
    pub validity: Option<Uint8Array>,
    pub buffers: Vec<Uint8Array>,
    /// Of a dictionary: the chunks of its values.
    pub children: Vec<ArraySource>,
}

impl ArraySource {
    pub(crate) fn to_batch(&self, schema: &Schema) -> Result<RecordBatch> {
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (field, source) in schema.fields().iter().zip(&self.children) {
            let column = source.to_array(field.data_type());
            let name = field.name();
            columns
                .push(column.map_err(|error| refused(format_args!("column {name:?}: {error}")))?);
            // apache-arrow does not enforce `nullable`; the table judges the values.
            fields.push(Field::clone(field).with_nullable(true));
        }
        if fields.len() != schema.fields().len() {
            return Err(refused("an Arrow batch lacks a column of its schema"));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(self.length as usize));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
            .map_err(refused)
    }

    fn to_array(&self, data_type: &DataType) -> Result<ArrayRef> {
        if self.length == 0 {
            return Ok(new_empty_array(data_type));
        }
        let buffers = self.buffers.iter().map(|bytes| match data_type {
            DataType::Boolean => Ok(self.bitmap(bytes)?.sliced()),
            _ => Ok(Buffer::from_slice_ref(&bytes[..])),
        });
        let validity = self.validity.as_ref().map(|bytes| self.bitmap(bytes));
        let data = ArrayData::builder(data_type.clone())
            .len(self.length as usize)
            .nulls(validity.transpose()?.map(NullBuffer::new))
            .buffers(buffers.collect::<Result<_>>()?)
            .child_data(self.child_data(data_type)?)
            .build()
            .map_err(refused)?;
        let array = make_array(data);
        check_union(&array)?;
        Ok(array)
    }

    fn child_data(&self, data_type: &DataType) -> Result<Vec<ArrayData>> {
        let types: Vec<&DataType> = match data_type {
            DataType::Dictionary(_, values) => return Ok(vec![self.dictionary(values)?]),
            DataType::Struct(fields) => fields.iter().map(|it| it.data_type()).collect(),
            DataType::Union(fields, _) => fields.iter().map(|(_, it)| it.data_type()).collect(),
            DataType::Map(entries, _) => vec![entries.data_type()],
            other => crate::fit::item_type(other).into_iter().collect(),
        };
        let children = self.children.iter().zip(types);
        children
            .map(|(child, data_type)| Ok(child.to_array(data_type)?.to_data()))
            .collect()
    }

    fn dictionary(&self, values: &DataType) -> Result<ArrayData> {
        let chunks = self.children.iter().map(|chunk| chunk.to_array(values));
        let chunks = chunks.collect::<Result<Vec<_>>>()?;
        if chunks.is_empty() {
            return Ok(ArrayData::new_empty(values));
        }
        let chunks: Vec<&dyn Array> = chunks.iter().map(AsRef::as_ref).collect();
        let whole = arrow_select::concat::concat(&chunks).map_err(refused)?;
        Ok(whole.to_data())
    }

    fn bitmap(&self, bytes: &[u8]) -> Result<BooleanBuffer> {
        let (first, length) = (self.first_bit as usize, self.length as usize);
        let used = bytes.get(first / 8..(first + length).div_ceil(8));
        let used = used.ok_or_else(|| refused("a bitmap is shorter than its array"))?;
        let copy = Buffer::from_slice_ref(used);
        Ok(BooleanBuffer::new(copy, first % 8, length))
    }
}

/// `ArrayData` does not validate the type ids and offsets of a union; `UnionArray` does.
fn check_union(array: &ArrayRef) -> Result<()> {
    if let Some(union) = array.as_union_opt() {
        let (fields, type_ids, offsets, children) = union.clone().into_parts();
        UnionArray::try_new(fields, type_ids, offsets, children).map_err(refused)?;
    }
    Ok(())
}
