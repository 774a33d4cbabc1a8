//! CSV, for programs or for spreadsheets.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_cast::cast;
use arrow_csv::WriterBuilder;
use arrow_schema::{DataType, FieldRef, Schema};

use super::{Nulls, json_texts};
use crate::error::Result;

pub struct Encoder {
    pub bytes: Vec<u8>,
    delimiter: u8,
    is_for_spreadsheet: bool,
}

impl Encoder {
    pub fn new(schema: &Schema, delimiter: u8, is_for_spreadsheet: bool) -> Result<Self> {
        let mut encoder = Self {
            bytes: if is_for_spreadsheet {
                "\u{feff}".into()
            } else {
                Vec::new()
            },
            delimiter,
            is_for_spreadsheet,
        };
        let header = schema.fields().iter().map(|field| {
            let name: ArrayRef = Arc::new(StringArray::from(vec![field.name().as_str()]));
            (field.name(), name)
        });
        encoder.write(&RecordBatch::try_from_iter(header)?)?;
        Ok(encoder)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = (batch.schema_ref().fields().iter().zip(batch.columns()))
            .map(|(field, array)| Ok((field.name(), self.printable(field, array)?)))
            .collect::<Result<Vec<_>>>()?;
        let builder = WriterBuilder::new()
            .with_header(false)
            .with_delimiter(self.delimiter);
        let mut writer = builder.build(&mut self.bytes);
        Ok(writer.write(&RecordBatch::try_from_iter(columns)?)?)
    }

    fn printable(&self, field: &FieldRef, array: &ArrayRef) -> Result<ArrayRef> {
        let array = match array.data_type() {
            nested if nested.is_nested() => Arc::new(json_texts(field, array, Nulls::Written)?),
            DataType::Duration(_) => cast(array, &DataType::Int64)?,
            DataType::Dictionary(_, values) => cast(array, values)?,
            DataType::RunEndEncoded(_, values) => cast(array, values.data_type())?,
            _ => array.clone(),
        };
        if matches!(
            array.data_type(),
            DataType::Dictionary(..) | DataType::RunEndEncoded(..)
        ) {
            return self.printable(field, &array);
        }
        if !self.is_for_spreadsheet || !array.data_type().is_string() {
            return Ok(array);
        }
        let texts = cast(&array, &DataType::Utf8View)?;
        let texts = texts.as_string_view().iter().map(|text| text.map(inert));
        Ok(Arc::new(StringArray::from_iter(texts)))
    }
}

/// The text with a `'` wherever a spreadsheet might begin a cell and see a formula. One that
/// expects another delimiter ignores our quotes, and begins cells at `;`, tabs and line breaks.
fn inert(text: &str) -> Cow<'_, str> {
    let is_a_formula = |cell: &str| {
        let cell =
            cell.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '"');
        cell.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let cells = text.split_inclusive([';', '\t', '\r', '\n']);
    let starts_oddly = text.starts_with(['\t', '\r']);
    if !starts_oddly && !cells.clone().any(is_a_formula) {
        return text.into();
    }
    let guard = |is_needed| if is_needed { "'" } else { "" };
    let guarded = cells.flat_map(|cell| [guard(is_a_formula(cell)), cell]);
    [guard(starts_oddly)].into_iter().chain(guarded).collect()
}
