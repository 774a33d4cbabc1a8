//! JSON, by Arrow's encoders, but for the values that they would lose.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, StructArray};
use arrow_cast::cast;
use arrow_json::writer::{EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use arrow_schema::{ArrowError, DataType, Field, FieldRef};

use crate::Format;
use crate::error::Result;
use crate::json::{compact_if_valid, is_json_text};

pub struct Encoder {
    pub bytes: Vec<u8>,
    is_an_array: bool,
    has_rows: bool,
}

impl Encoder {
    pub fn new(format: Format) -> Self {
        let is_an_array = format == Format::Json;
        Self {
            bytes: if is_an_array { "[".into() } else { Vec::new() },
            is_an_array,
            has_rows: false,
        }
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let rows = StructArray::from(batch.clone());
        let field = Arc::new(Field::new("", rows.data_type().clone(), false));
        let options = options(Nulls::Written);
        let mut encoder = make_encoder(&field, &rows, &options)?;
        for row in 0..rows.len() {
            if self.is_an_array {
                self.bytes
                    .extend(if self.has_rows { ",\n" } else { "\n" }.bytes());
            }
            encoder.encode(row, &mut self.bytes);
            self.bytes.extend((!self.is_an_array).then_some(b'\n'));
            self.has_rows = true;
        }
        Ok(())
    }

    pub fn finish(&mut self) {
        if self.is_an_array {
            self.bytes.extend(b"\n]\n");
        }
    }
}

/// What becomes of the null fields of a struct.
#[derive(PartialEq)]
pub enum Nulls {
    Written,
    Omitted,
}

/// Each value of a column as JSON.
pub fn json_texts(field: &FieldRef, array: &ArrayRef, nulls: Nulls) -> Result<StringArray> {
    let options = options(nulls);
    let mut encoder = make_encoder(field, array, &options)?;
    let (mut texts, mut bytes) = (StringBuilder::new(), Vec::new());
    for row in 0..array.len() {
        if encoder.is_null(row) {
            texts.append_null();
        } else {
            bytes.clear();
            encoder.encode(row, &mut bytes);
            texts.append_value(String::from_utf8_lossy(&bytes));
        }
    }
    Ok(texts.finish())
}

fn options(nulls: Nulls) -> EncoderOptions {
    let options = EncoderOptions::default().with_explicit_nulls(nulls == Nulls::Written);
    options.with_encoder_factory(Arc::new(Faithful))
}

#[derive(Debug)]
struct Faithful;

/// Appends the JSON of a row.
type Encode<'a> = Box<dyn FnMut(usize, &mut Vec<u8>) + 'a>;

impl EncoderFactory for Faithful {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let encode: Encode<'a> = match array.data_type() {
            // Arrow writes null for what JSON has no number for.
            floats if floats.is_floating() => {
                let wide = cast(array, &DataType::Float64)?
                    .as_primitive::<Float64Type>()
                    .clone();
                if wide.values().iter().all(|value| value.is_finite()) {
                    return Ok(None);
                }
                Box::new(move |row, out| match wide.value(row) {
                    value if value.is_finite() => out.extend(format!("{value:?}").bytes()),
                    value => out.extend(format!("\"{value}\"").bytes()),
                })
            }
            // A count of its unit, as it is read.
            DataType::Duration(_) => {
                let counts = cast(array, &DataType::Int64)?;
                Box::new(move |row, out| {
                    let count = counts
                        .as_primitive::<arrow_array::types::Int64Type>()
                        .value(row);
                    out.extend(count.to_string().bytes());
                })
            }
            // For a time that the calendar lacks, Arrow writes its error as if it were the value.
            times if times.is_temporal() => {
                let texts = cast(array, &DataType::Utf8)?.as_string::<i32>().clone();
                Box::new(move |row, out| {
                    out.push(b'"');
                    out.extend(texts.value(row).bytes());
                    out.push(b'"');
                })
            }
            // Arrow misses the nulls among a dictionary's values.
            DataType::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let mut values = make_encoder(field, dictionary.values(), options)?;
                let keys = match dictionary.values().len() {
                    0 => Vec::new(),
                    _ => dictionary.normalized_keys(),
                };
                Box::new(move |row, out| values.encode(keys[row], out))
            }
            // Arrow hands items the field of their list, which does not say that they are JSON.
            DataType::List(item) => {
                let lists = array.as_list::<i32>();
                let mut items = make_encoder(item, lists.values(), options)?;
                Box::new(move |row, out| {
                    let (start, end) = (
                        lists.offsets()[row] as usize,
                        lists.offsets()[row + 1] as usize,
                    );
                    out.push(b'[');
                    for index in start..end {
                        out.extend((index > start).then_some(b','));
                        match items.is_null(index) {
                            true => out.extend(b"null"),
                            false => items.encode(index, out),
                        }
                    }
                    out.push(b']');
                })
            }
            // Whoever wrote the table may have put anything there, which then stays a string.
            _ if is_json_text(field) && array.data_type().is_string() => {
                let texts = cast(array, &DataType::Utf8View)?;
                Box::new(move |row, out| {
                    let text = texts.as_string_view().value(row);
                    match compact_if_valid(text) {
                        Some(json) => out.extend(json.bytes()),
                        None => out.extend(serde_json::Value::from(text).to_string().bytes()),
                    }
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(
            Box::new(With(encode)),
            array.logical_nulls(),
        )))
    }
}

struct With<F>(F);

impl<F: FnMut(usize, &mut Vec<u8>)> arrow_json::writer::Encoder for With<F> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        self.0(row, out);
    }
}
