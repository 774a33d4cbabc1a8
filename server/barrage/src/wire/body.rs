//! Writing a batch.
//!
//! Arrow's own writer cannot: the columns of a Barrage batch differ in length, and Deephaven's
//! reader loses its place unless an array with no values has no bytes at all.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait, UInt64Array};
use arrow_buffer::{Buffer, OffsetBuffer};
use arrow_ipc::{FieldNode, MessageArgs, MessageHeader, MetadataVersion, RecordBatchArgs};
use arrow_schema::DataType;
use arrow_select::take::take;
use flatbuffers::FlatBufferBuilder;

use super::request::Options;
use super::{Frame, flat, nulls};
use crate::error::{Result, invalid};

const ALIGNMENT: usize = 8;

/// A batch whose buffers are gathered, but not yet copied.
pub(crate) struct Body {
    rows: usize,
    nodes: Vec<FieldNode>,
    buffers: Vec<Buffer>,
    fills_nulls: bool,
}

impl Body {
    /// The columns must have plain types.
    pub fn new(columns: &[ArrayRef], options: &Options) -> Result<Self> {
        let mut body = Self {
            rows: columns.iter().map(|it| it.len()).max().unwrap_or(0),
            nodes: Vec::new(),
            buffers: Vec::new(),
            fills_nulls: options.use_deephaven_nulls,
        };
        for column in columns {
            if options.columns_as_list {
                body.rows = 1;
                body.nodes.push(FieldNode::new(1, 0));
                let offsets = Buffer::from_vec(vec![0, column.len() as i32]);
                body.buffers.extend([Buffer::default(), offsets]);
            }
            body.array(column)?;
        }
        Ok(body)
    }

    fn array(&mut self, array: &dyn Array) -> Result<()> {
        let (len, data_type) = (array.len(), array.data_type());
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let null_count = if data_type.is_null() {
            len
        } else {
            array.null_count()
        };
        self.nodes
            .push(FieldNode::new(len as i64, null_count as i64));
        if !matches!(data_type, DataType::Null | DataType::Union(..)) {
            let validity = nulls.map(|nulls| nulls.inner().sliced());
            self.buffers.push(validity.unwrap_or_default());
        }
        match data_type {
            DataType::Null => {}
            DataType::Boolean => self.buffers.push(match len {
                0 => Buffer::default(),
                _ => array.as_boolean().values().sliced(),
            }),
            DataType::Utf8 | DataType::Binary => self.bytes::<i32>(array),
            DataType::LargeUtf8 | DataType::LargeBinary => self.bytes::<i64>(array),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                self.items(list.offsets(), list.values())?;
            }
            DataType::LargeList(_) => {
                let list = array.as_list::<i64>();
                self.items(list.offsets(), list.values())?;
            }
            DataType::Map(..) => self.items(array.as_map().offsets(), array.as_map().entries())?,
            DataType::FixedSizeList(..) => self.array(array.as_fixed_size_list().values())?,
            DataType::Struct(_) => {
                for field in array.as_struct().columns() {
                    self.array(field)?;
                }
            }
            DataType::Union(fields, _) => {
                // A slice of a dense union still has every value of its children.
                let union = take(array, &UInt64Array::from_iter_values(0..len as u64), None)?;
                let union = union.as_union();
                self.buffers.push(union.type_ids().inner().clone());
                self.buffers
                    .extend(union.offsets().map(|it| it.inner().clone()));
                for (id, _) in fields.iter() {
                    self.array(union.child(id))?;
                }
            }
            _ => {
                let width = match data_type {
                    DataType::FixedSizeBinary(width) => Some(*width as usize),
                    _ => data_type.primitive_width(),
                };
                let width = width.ok_or_else(|| invalid!("{data_type} cannot be sent"))?;
                let data = array.to_data();
                let values =
                    data.buffers()[0].slice_with_length(data.offset() * width, len * width);
                self.buffers.push(match nulls.filter(|_| self.fills_nulls) {
                    Some(nulls) => nulls::fill(values, nulls, data_type),
                    None => values,
                });
            }
        }
        Ok(())
    }

    fn bytes<O: OffsetSizeTrait>(&mut self, array: &dyn Array) {
        let data = array.to_data();
        let used = self.offsets(&data.buffer::<O>(0)[..=data.len()]);
        self.buffers
            .push(data.buffers()[1].slice_with_length(used.start, used.len()));
    }

    fn items<O: OffsetSizeTrait>(&mut self, at: &OffsetBuffer<O>, items: &dyn Array) -> Result<()> {
        let used = self.offsets(at);
        self.array(&items.slice(used.start, used.len()))
    }

    /// Writes the offsets so that they start at zero, and returns what they span.
    fn offsets<O: OffsetSizeTrait>(&mut self, offsets: &[O]) -> Range<usize> {
        let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
        self.buffers.push(match offsets {
            [_] => Buffer::default(),
            _ => Buffer::from_vec(offsets.iter().map(|&it| it - first).collect()),
        });
        first.as_usize()..last.as_usize()
    }

    fn body_bytes(&self) -> usize {
        let padded = |buffer: &Buffer| buffer.len().next_multiple_of(ALIGNMENT);
        self.buffers.iter().map(padded).sum()
    }

    /// At least the size of its frame, with the transport's own framing.
    pub fn frame_bytes(&self) -> usize {
        self.body_bytes() + 16 * (self.nodes.len() + self.buffers.len()) + 160
    }

    pub fn into_frame(self) -> Frame {
        let (mut body, mut places) = (Vec::with_capacity(self.body_bytes()), Vec::new());
        for buffer in &self.buffers {
            places.push(arrow_ipc::Buffer::new(
                body.len() as i64,
                buffer.len() as i64,
            ));
            body.extend_from_slice(buffer);
            body.resize(body.len().next_multiple_of(ALIGNMENT), 0);
        }
        let mut builder = FlatBufferBuilder::with_capacity(512);
        let batch = RecordBatchArgs {
            length: self.rows as i64,
            nodes: Some(builder.create_vector(&self.nodes)),
            buffers: Some(builder.create_vector(&places)),
            ..RecordBatchArgs::default()
        };
        let message = MessageArgs {
            version: MetadataVersion::V5,
            header_type: MessageHeader::RecordBatch,
            header: Some(arrow_ipc::RecordBatch::create(&mut builder, &batch).as_union_value()),
            bodyLength: body.len() as i64,
            custom_metadata: None,
        };
        let message = arrow_ipc::Message::create(&mut builder, &message);
        builder.finish_minimal(message);
        Frame {
            data_header: flat::into_bytes(builder),
            data_body: body.into(),
            ..Frame::default()
        }
    }
}
