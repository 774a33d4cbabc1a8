//! Parquet and Arrow, whose columns have their types already.

use std::io::BufRead;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::error::{Result, invalid, quoted};
use crate::event::{Batch, Places, Sink};
use crate::input::{Bytes, Input};
use crate::selection::choose_all;
use crate::text::{self, Misfit, Spelling, TypeSource};
use crate::write::{Nulls, json_texts};
use crate::{Format, ReadOptions, json};

const PARQUET_BATCH_ROWS: usize = 16 << 10;

pub fn read(
    input: &Input,
    mut bytes: Bytes,
    format: Format,
    options: &ReadOptions,
    sink: &Sink,
) -> Result<()> {
    let is_a_stream = format == Format::Arrow && !bytes.fill_buf()?.starts_with(b"ARROW1");
    if options.follow && (input.is_stored() || !is_a_stream) {
        return Err(invalid!(
            "--follow takes text, or an Arrow stream from a pipe"
        ));
    }
    if is_a_stream {
        let batches = StreamReader::try_new(&mut bytes, None)?;
        Columns::choose(&batches.schema(), options)?.send(batches, |_, _| {}, sink)?;
        // Reading on also makes a decompressor check its checksum.
        return match bytes.fill_buf()? {
            [] => Ok(()),
            _ => Err(invalid!("more data follows the end of the Arrow stream")),
        };
    }
    let file = input.seekable(bytes)?;
    // These readers seek about the file, so progress goes by the share of it that is done.
    let report = |done: u64, of: u64| {
        let total = input.progress.total_bytes.get().copied().unwrap_or(0);
        let read = total as f64 * done as f64 / of.max(1) as f64;
        input.progress.read_bytes.store(read as u64, Relaxed);
    };
    if format == Format::Arrow {
        let batches = FileReader::try_new_buffered(file, None)?;
        let count = batches.num_batches() as u64;
        let columns = Columns::choose(&batches.schema(), options)?;
        return columns.send(batches, |done, _| report(done, count), sink);
    }
    let builder = ParquetRecordBatchReaderBuilder::try_new(file)?;
    let count = builder.metadata().file_metadata().num_rows() as u64;
    let mut columns = Columns::choose(builder.schema(), options)?;
    let mask = ProjectionMask::roots(builder.parquet_schema(), columns.project());
    let batches = builder
        .with_projection(mask)
        .with_batch_size(PARQUET_BATCH_ROWS);
    columns.send(batches.build()?, |_, done| report(done, count), sink)
}

struct Columns {
    /// For each field of `schema`, its index in the file's batches and whether it has a `--type`.
    sources: Vec<(usize, bool)>,
    schema: SchemaRef,
    how: Spelling,
}

impl Columns {
    fn choose(file: &Schema, options: &ReadOptions) -> Result<Self> {
        let names: Vec<_> = file.fields().iter().map(|it| it.name().as_str()).collect();
        let chosen = choose_all(options, &names)?.into_iter();
        let (sources, fields): (_, Vec<_>) = chosen
            .map(|(index, chosen)| match chosen.field {
                Some((field, TypeSource::Option)) => ((index, true), field),
                _ => (
                    (index, false),
                    file.field(index).clone().with_name(chosen.name),
                ),
            })
            .unzip();
        Ok(Self {
            sources,
            schema: Arc::new(Schema::new_with_metadata(fields, file.metadata().clone())),
            how: Spelling::new(TypeSource::Option, options),
        })
    }

    /// The file's columns that are needed. From now on, batches are to have only those.
    fn project(&mut self) -> Vec<usize> {
        let mut needed: Vec<_> = self.sources.iter().map(|(index, _)| *index).collect();
        needed.sort_unstable();
        for (index, _) in &mut self.sources {
            *index = needed.partition_point(|other| other < index);
        }
        needed
    }

    /// `report` gets the number of batches and of rows so far.
    fn send(
        &self,
        batches: impl RecordBatchReader,
        report: impl Fn(u64, u64),
        sink: &Sink,
    ) -> Result<()> {
        let no_rows = RecordBatch::new_empty(self.schema.clone());
        sink.batch(Batch::new(no_rows, Places::RowsAfter(0)))?;
        let mut rows = 0;
        for (batch, count) in batches.zip(1..) {
            let (batch, places) = (batch?, Places::RowsAfter(rows));
            let column = |(&(index, is_typed), to): (&(usize, bool), &FieldRef)| {
                let (from, array) = (&batch.schema_ref().fields()[index], batch.column(index));
                match is_typed {
                    true => self.convert(array, from, to, &places),
                    false => Ok(array.clone()),
                }
            };
            let arrays = self.sources.iter().zip(self.schema.fields()).map(column);
            let arrays = arrays.collect::<Result<_>>()?;
            rows += batch.num_rows() as u64;
            report(count, rows);
            let batch = RecordBatch::try_new(self.schema.clone(), arrays)?;
            sink.batch(Batch::new(batch, places))?;
        }
        Ok(())
    }

    /// Text is parsed as in a CSV file. Anything else must come back the same from its new type.
    fn convert(
        &self,
        array: &ArrayRef,
        from: &FieldRef,
        to: &Field,
        places: &Places,
    ) -> Result<ArrayRef> {
        let name = quoted(to.name());
        let refuse = |misfit| match misfit {
            Misfit::Type(error) => invalid!("--type cannot convert column {name}: {error}"),
            Misfit::Row(row) => {
                let value = arrow_cast::display::array_value_to_string(array, row);
                let value = quoted(&value.unwrap_or_default());
                invalid!("column {name} holds {value}, which does not fit its --type")
                    .at(places.of(row))
            }
        };
        if json::is_json_text(to) {
            return Ok(Arc::new(json_texts(from, array, Nulls::Written)?));
        }
        if from.data_type().is_string() {
            let strings = text::cast(array.clone(), &DataType::Utf8View).map_err(refuse)?;
            let cells: Vec<_> = strings.as_string_view().iter().collect();
            return text::parse(&cells, to.data_type(), &self.how).map_err(refuse);
        }
        let lenient = |array: &ArrayRef, to| arrow_cast::cast(array, to).map_err(Misfit::Type);
        let converted = lenient(array, to.data_type()).map_err(refuse)?;
        if from.data_type().is_null() {
            return Ok(converted);
        }
        let back = lenient(&converted, from.data_type()).map_err(refuse)?;
        if *back == **array {
            return Ok(converted);
        }
        let differs = |row: &usize| *back.slice(*row, 1) != *array.slice(*row, 1);
        Err(refuse(Misfit::Row(
            (0..array.len()).find(differs).unwrap_or(0),
        )))
    }
}
