//! Brings rows that were read earlier up to a schema that has widened since.

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Field, FieldRef, SchemaRef};

use super::{is_json_text, parse_cells};
use crate::ReadOptions;
use crate::error::Result;
use crate::event::Places;
use crate::text::{Spelling, TypeSource};
use crate::write::{Nulls, json_texts};

/// The rows in a later schema of the same reader. Columns match by name, and a new one is null.
///
/// It is an error if a value would change, as a long id would on becoming a float.
pub fn widen(rows: &RecordBatch, to: &SchemaRef) -> Result<RecordBatch> {
    let column = |to: &FieldRef| match rows.schema_ref().fields().find(to.name()) {
        Some((index, from)) => widen_column(rows.column(index), from, to),
        None => Ok(new_null_array(to.data_type(), rows.num_rows())),
    };
    let arrays = to.fields().iter().map(column).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        to.clone(),
        arrays,
        &options,
    )?)
}

/// By way of JSON, so that old rows end up as they would if they came again.
fn widen_column(array: &ArrayRef, from: &FieldRef, to: &Field) -> Result<ArrayRef> {
    if array.data_type() == to.data_type() && is_json_text(from) == is_json_text(to) {
        return Ok(array.clone());
    }
    let texts = json_texts(from, array, Nulls::Omitted)?;
    let cells: Vec<_> = texts.iter().collect();
    let how = Spelling::new(TypeSource::Table, &ReadOptions::default());
    parse_cells(&cells, to, &how).map_err(|refusal| refusal.placed(&Places::RowsAfter(0)))
}
