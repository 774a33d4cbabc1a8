use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{CastOptions, cast_with_options, concat_batches};
use datafusion::arrow::datatypes::{DataType, SchemaRef};
use datafusion::error::Result;

/// How many rows an operator takes at once: enough to spread the cost of a call, and few enough
/// to stay in the cache.
pub(crate) const BATCH_ROWS: usize = 4096;

/// Rows that come (a positive diff) and go (a negative one). An update is one of each.
#[derive(Clone, Debug)]
pub struct Changes {
    pub rows: RecordBatch,
    /// One for each row.
    pub diffs: Vec<i64>,
}

impl Changes {
    pub fn added(rows: RecordBatch) -> Self {
        let diffs = vec![1; rows.num_rows()];
        Self { rows, diffs }
    }

    pub fn removed(rows: RecordBatch) -> Self {
        let diffs = vec![-1; rows.num_rows()];
        Self { rows, diffs }
    }

    /// Casts any column whose type is not quite the schema's, such as a list with another name
    /// for its items.
    pub(crate) fn new(schema: &SchemaRef, columns: Vec<ArrayRef>, diffs: Vec<i64>) -> Result<Self> {
        let columns = (columns.into_iter().zip(schema.fields()))
            .map(|(column, field)| conform(column, field.data_type()))
            .collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(diffs.len()));
        let rows = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        Ok(Self { rows, diffs })
    }

    pub(crate) fn none(schema: &SchemaRef) -> Self {
        Self::added(RecordBatch::new_empty(schema.clone()))
    }

    pub(crate) fn len(&self) -> usize {
        self.diffs.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.diffs.is_empty()
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> Self {
        Self {
            rows: self.rows.slice(range.start, range.len()),
            diffs: self.diffs[range].to_vec(),
        }
    }
}

pub(crate) fn conform(column: ArrayRef, data_type: &DataType) -> Result<ArrayRef> {
    if column.data_type() == data_type {
        return Ok(column);
    }
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(&column, data_type, &strict)?)
}

/// The ranges that cut `len` rows into batches.
pub(crate) fn batches(len: usize) -> impl Iterator<Item = Range<usize>> {
    (0..len)
        .step_by(BATCH_ROWS)
        .map(move |start| start..len.min(start + BATCH_ROWS))
}

/// Joins small neighbours, since evaluating an expression costs as much for one row as for many.
pub(crate) fn coalesce(parts: Vec<Changes>) -> Vec<Changes> {
    if parts.len() < 2 {
        return parts;
    }
    let mut joined = Vec::new();
    let mut rest = &parts[..];
    while !rest.is_empty() {
        let mut rows = 0;
        let fitting = rest.iter().take_while(|part| {
            rows += part.len();
            rows <= BATCH_ROWS
        });
        let run;
        (run, rest) = rest.split_at(fitting.count().max(1));
        match concat_batches(run[0].rows.schema_ref(), run.iter().map(|part| &part.rows)) {
            Ok(rows) => {
                let diffs = run.iter().flat_map(|part| &part.diffs).copied().collect();
                joined.push(Changes { rows, diffs });
            }
            // Together they may hold more values than a dictionary's keys can count.
            Err(_) => joined.extend_from_slice(run),
        }
    }
    joined
}
