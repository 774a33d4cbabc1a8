//! Reading Arrow's messages, and batches whose columns differ in length.

use std::collections::{BTreeMap, HashMap};

use arrow_array::{ArrayRef, new_empty_array};
use arrow_buffer::Buffer;
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_ipc::{DictionaryBatch, Message, MetadataVersion, RecordBatchArgs};
use arrow_schema::{DataType, SchemaRef};
use flatbuffers::{FlatBufferBuilder, InvalidFlatbuffer, VerifierOptions};

use super::types::children;
use crate::error::{Result, contain, invalid, too_large};
use crate::limits::{ARRAY_VALUES, MESSAGE_BYTES};

/// Many fields may point at the same bytes, which are counted each time.
pub(super) fn read_message(data_header: &[u8]) -> Result<Message<'_>> {
    let options = VerifierOptions {
        max_apparent_size: MESSAGE_BYTES,
        ..VerifierOptions::default()
    };
    arrow_ipc::root_as_message_with_opts(&options, data_header).map_err(|error| match error {
        InvalidFlatbuffer::ApparentSizeTooLarge => {
            too_large!("the data_header is past the limit of {MESSAGE_BYTES} bytes")
        }
        _ => invalid!("the data_header is not an Arrow message"),
    })
}

/// Reads the batches of one schema.
pub(super) struct Batches {
    pub schema: SchemaRef,
    dictionaries: HashMap<i64, ArrayRef>,
    version: MetadataVersion,
}

impl Batches {
    pub fn new(schema: arrow_ipc::Schema, version: MetadataVersion) -> Result<Self> {
        if !schema.endianness().equals_to_target_endianness() {
            return Err(invalid!("a stream must be little-endian"));
        }
        Ok(Self {
            schema: contain(|| Ok(arrow_ipc::convert::fb_to_schema(schema)))?.into(),
            dictionaries: HashMap::new(),
            version,
        })
    }

    pub fn learn(&mut self, dictionary: DictionaryBatch, body: &Buffer) -> Result<()> {
        let values = dictionary.data();
        check(
            values.ok_or_else(|| invalid!("a dictionary has no values"))?,
            body,
        )?;
        let (schema, known) = (&self.schema, &mut self.dictionaries);
        contain(|| {
            Ok(read_dictionary(
                body,
                dictionary,
                schema,
                known,
                &self.version,
            )?)
        })
    }

    /// Arrow reads only columns of one length, so it is given those of each length in turn.
    pub fn read(&self, batch: arrow_ipc::RecordBatch, body: &Buffer) -> Result<Vec<ArrayRef>> {
        check(batch, body)?;
        let mut nodes = batch.nodes().into_iter().flatten();
        let mut by_length = BTreeMap::<i64, Vec<usize>>::new();
        let mut columns = Vec::new();
        for (index, field) in self.schema.fields().iter().enumerate() {
            let node = nodes.next();
            let node = node.ok_or_else(|| invalid!("a batch lacks column {:?}", field.name()))?;
            nodes
                .by_ref()
                .take(nested_arrays(field.data_type()))
                .for_each(drop);
            by_length.entry(node.length()).or_default().push(index);
            columns.push(contain(|| Ok(new_empty_array(field.data_type())))?);
        }
        for (&length, indexes) in by_length.range(1..) {
            let header = with_length(batch, length);
            let header = flatbuffers::root::<arrow_ipc::RecordBatch>(header.finished_data())
                .map_err(|error| invalid!("a batch is malformed: {error}"))?;
            let (schema, known) = (self.schema.clone(), &self.dictionaries);
            let read =
                || read_record_batch(body, header, schema, known, Some(indexes), &self.version);
            for (&index, column) in indexes.iter().zip(contain(|| Ok(read()?))?.columns()) {
                columns[index] = column.clone();
            }
        }
        Ok(columns)
    }
}

fn nested_arrays(data_type: &DataType) -> usize {
    let count = |child| 1 + nested_arrays(child);
    children(data_type).into_iter().map(count).sum()
}

fn with_length(batch: arrow_ipc::RecordBatch, length: i64) -> FlatBufferBuilder<'static> {
    let mut builder = FlatBufferBuilder::new();
    let arguments = RecordBatchArgs {
        length,
        nodes: batch
            .nodes()
            .map(|it| builder.create_vector_from_iter(it.iter())),
        buffers: batch
            .buffers()
            .map(|it| builder.create_vector_from_iter(it.iter())),
        variadicBufferCounts: (batch.variadicBufferCounts())
            .map(|it| builder.create_vector_from_iter(it.iter())),
        compression: None,
    };
    let batch = arrow_ipc::RecordBatch::create(&mut builder, &arguments);
    builder.finish_minimal(batch);
    builder
}

/// Refuses what would let a few bytes stand for very many.
fn check(batch: arrow_ipc::RecordBatch, body: &Buffer) -> Result<()> {
    if batch.compression().is_some() {
        return Err(invalid!("a Barrage batch must not be compressed"));
    }
    let mut nodes = batch.nodes().into_iter().flatten();
    if let Some(node) = nodes.find(|node| node.length() as u64 > ARRAY_VALUES as u64) {
        let len = node.length();
        return Err(too_large!(
            "an array claims {len} values; the limit is {ARRAY_VALUES}"
        ));
    }
    let (mut total, room) = (0, body.len() as u64);
    for buffer in batch.buffers().into_iter().flatten() {
        let (offset, len) = (buffer.offset() as u64, buffer.length() as u64);
        total = len.saturating_add(total);
        if offset.saturating_add(len) > room || total > room {
            return Err(invalid!(
                "the buffers of a batch do not fit its {room} bytes"
            ));
        }
    }
    Ok(())
}
