//! Record batches to a file.

mod csv;
mod json;

use std::io::Write;
use std::mem;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;

pub use json::{Nulls, json_texts};

use crate::compression::Compressor;
use crate::error::{Result, invalid, quoted};
use crate::{Compression, Format};

/// Parquet holds a row group in memory until it is complete.
const ROW_GROUP_BYTES: usize = 64 << 20;

/// How to write a file.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// CSV and TSV for a spreadsheet: a byte order mark, and a `'` before text that could run as a
    /// formula.
    pub spreadsheet: bool,
    /// Compresses the whole output.
    pub compression: Option<Compression>,
    /// Arrow's file format, and not its stream. Dictionaries are written out as their values,
    /// since the format allows only one for a column.
    pub arrow_file: bool,
}

/// Writes batches of one schema. The output is complete only after [`finish`](Self::finish).
pub struct Writer<W: Write> {
    out: Compressor<W>,
    schema: SchemaRef,
    encoder: Encoder,
}

/// Each encodes to memory, so that an error of the output reaches the caller as it is.
enum Encoder {
    Csv(csv::Encoder),
    Json(json::Encoder),
    Parquet(Box<ArrowWriter<Vec<u8>>>),
    ArrowFile(Box<FileWriter<Vec<u8>>>),
    ArrowStream(Box<StreamWriter<Vec<u8>>>),
}

impl<W: Write> Writer<W> {
    /// Writes what comes before the rows.
    pub fn new(out: W, format: Format, schema: SchemaRef, options: &WriteOptions) -> Result<Self> {
        if options.spreadsheet && !matches!(format, Format::Csv | Format::Tsv) {
            return Err(invalid!("--spreadsheet is for csv and tsv, not {format}"));
        }
        let encoder = match format {
            Format::Csv => Encoder::Csv(csv::Encoder::new(&schema, b',', options.spreadsheet)?),
            Format::Tsv => Encoder::Csv(csv::Encoder::new(&schema, b'\t', options.spreadsheet)?),
            Format::Json | Format::JsonLines => Encoder::Json(json::Encoder::new(format)),
            Format::Parquet => Encoder::Parquet(parquet_writer(&schema)?.into()),
            Format::Arrow if options.arrow_file => {
                let fields: Vec<_> = schema.fields().iter().map(without_dictionaries).collect();
                let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
                Encoder::ArrowFile(FileWriter::try_new(Vec::new(), &schema)?.into())
            }
            Format::Arrow => {
                Encoder::ArrowStream(StreamWriter::try_new(Vec::new(), &schema)?.into())
            }
        };
        let mut writer = Self {
            out: Compressor::new(out, options.compression)?,
            schema,
            encoder,
        };
        writer.drain()?;
        Ok(writer)
    }

    /// Writes rows.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = |schema: &Schema| -> Vec<_> {
            let fields = schema.fields().iter();
            fields
                .map(|it| (it.name().clone(), it.data_type().clone()))
                .collect()
        };
        if batch.schema_ref() != &self.schema && columns(&batch.schema()) != columns(&self.schema) {
            return Err(invalid!(
                "the columns changed while the file was being written"
            ));
        }
        match &mut self.encoder {
            Encoder::Csv(encoder) => encoder.write(batch)?,
            Encoder::Json(encoder) => encoder.write(batch)?,
            Encoder::Parquet(encoder) => {
                encoder.write(batch)?;
                if encoder.memory_size() > ROW_GROUP_BYTES {
                    encoder.flush()?;
                }
            }
            Encoder::ArrowFile(encoder) => {
                let schema = encoder.schema().clone();
                let arrays = (batch.columns().iter().zip(schema.fields()))
                    .map(|(array, field)| arrow_cast::cast(array, field.data_type()))
                    .collect::<Result<_, _>>()?;
                encoder.write(&RecordBatch::try_new(schema, arrays)?)?;
            }
            Encoder::ArrowStream(encoder) => encoder.write(batch)?,
        }
        self.drain()
    }

    /// Passes on what has been written. Parquet keeps the rows of an unfinished row group.
    pub fn flush(&mut self) -> Result<()> {
        Ok(self.out.out().flush()?)
    }

    /// Writes what comes after the rows, and flushes.
    pub fn finish(mut self) -> Result<()> {
        match &mut self.encoder {
            Encoder::Csv(_) => {}
            Encoder::Json(encoder) => encoder.finish(),
            Encoder::Parquet(encoder) => drop(encoder.finish()?),
            Encoder::ArrowFile(encoder) => encoder.finish()?,
            Encoder::ArrowStream(encoder) => encoder.finish()?,
        }
        self.drain()?;
        Ok(self.out.finish()?)
    }

    fn drain(&mut self) -> Result<()> {
        let bytes = mem::take(match &mut self.encoder {
            Encoder::Csv(encoder) => &mut encoder.bytes,
            Encoder::Json(encoder) => &mut encoder.bytes,
            Encoder::Parquet(encoder) => encoder.inner_mut(),
            Encoder::ArrowFile(encoder) => encoder.get_mut(),
            Encoder::ArrowStream(encoder) => encoder.get_mut(),
        });
        Ok(self.out.out().write_all(&bytes)?)
    }
}

fn parquet_writer(schema: &SchemaRef) -> Result<ArrowWriter<Vec<u8>>> {
    // The library panics on a union.
    if let Some(field) = schema.fields().iter().find(|it| has_union(it.data_type())) {
        let name = quoted(field.name());
        return Err(invalid!(
            "Parquet has no type for column {name}; pass --format arrow"
        ));
    }
    let properties =
        WriterProperties::builder().set_compression(parquet::basic::Compression::SNAPPY);
    Ok(ArrowWriter::try_new(
        Vec::new(),
        schema.clone(),
        Some(properties.build()),
    )?)
}

fn has_union(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Union(..) => true,
        Struct(fields) => fields.iter().any(|it| has_union(it.data_type())),
        Dictionary(_, values) => has_union(values),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _)
        | Map(item, _)
        | RunEndEncoded(_, item) => has_union(item.data_type()),
        _ => false,
    }
}

fn without_dictionaries(field: &FieldRef) -> FieldRef {
    use DataType::*;
    let retyped = |data_type| Arc::new(field.as_ref().clone().with_data_type(data_type));
    retyped(match field.data_type() {
        Dictionary(_, values) => return without_dictionaries(&retyped(*values.clone())),
        Struct(fields) => Struct(fields.iter().map(without_dictionaries).collect()),
        List(item) => List(without_dictionaries(item)),
        LargeList(item) => LargeList(without_dictionaries(item)),
        FixedSizeList(item, len) => FixedSizeList(without_dictionaries(item), *len),
        Map(entries, is_sorted) => Map(without_dictionaries(entries), *is_sorted),
        other => other.clone(),
    })
}
