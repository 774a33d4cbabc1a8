//! Arrays to arrays of another type.

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use half::f16;

use super::number::{f16_as_printed, f32_as_printed};
use super::type_name::short_type_name;
use super::{Value, decode, encode, kernels, key_and_value, list_item, logical};
use crate::column::{Input, Shape};
use crate::error::{Error, Result, invalid};

/// Which conversions are on offer.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rules {
    Write,
    Cast,
}

/// The array as exactly `to`, by the rules of [`encode()`]. Free when the type already matches.
///
/// The error names the first value that does not fit, and its row.
pub(crate) fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert_by(Rules::Write, array, to)
}

/// As [`convert`], and also between kinds of value, such as text and numbers, if that can be undone.
pub(crate) fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    convert_by(Rules::Cast, array, to)
}

fn convert_by(rules: Rules, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() != to {
        // These refuse a type that is malformed or too deep, before anything recurses over it.
        Shape::of(array.data_type())?;
        Shape::of(to)?;
    }
    convert_checked(rules, array, to)
}

/// Converts between types that are known to be well formed.
pub(super) fn convert_checked(rules: Rules, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    kernels::convert(rules, array, to).map_or_else(|| row_by_row(rules, array, to), Ok)
}

/// The definition of a conversion. Kernels only reach the same result sooner.
pub(super) fn row_by_row(rules: Rules, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let from = array.data_type();
    let (shape, input) = (Shape::of(from)?, Input::new(array));
    let (mut spill, mut bytes) = (Vec::new(), Vec::new());
    let mut cells = Vec::with_capacity(array.len());
    for row in 0..array.len() {
        let mut value = decode(input.cell(&shape, row, &mut spill), from).map_err(|_| {
            invalid!(
                "row {row}: the array does not hold a valid {}",
                short_type_name(from)
            )
        })?;
        prepare(rules, &mut value, from, to);
        let start = bytes.len();
        let present = encode(&value, to, &mut bytes).map_err(|error| at_row(row, &error))?;
        cells.push(present.then_some(start..bytes.len()));
    }
    let converted =
        Shape::of(to)?.array_of_cells(cells.into_iter().map(|cell| Some(&bytes[cell?])))?;
    if converted.len() < array.len() {
        let full = invalid!(
            "one array of {} has no room for more values",
            short_type_name(to)
        );
        return Err(at_row(converted.len(), &full));
    }
    Ok(converted)
}

#[cold]
fn at_row(row: usize, error: &Error) -> Error {
    invalid!("row {row}: {error}")
}

/// Applies the rules that need the type that a value came from, which the value itself forgets.
fn prepare(rules: Rules, value: &mut Value, from: &DataType, to: &DataType) {
    let (from, to) = (logical(from), logical(to));
    match (&mut *value, from, to) {
        (Value::List(items), ..)
            if let (Some(from), Some(to)) = (list_item(from), list_item(to)) =>
        {
            for item in items {
                prepare(rules, item, from.data_type(), to.data_type());
            }
        }
        (Value::Struct(values), DataType::Struct(from), DataType::Struct(to)) => {
            for ((name, value), from) in values.iter_mut().zip(from) {
                if let Some((_, to)) = to.find(name) {
                    prepare(rules, value, from.data_type(), to.data_type());
                }
            }
        }
        (Value::Map(entries), DataType::Map(from, _), DataType::Map(to, _))
            if let (Some(from), Some(to)) = (key_and_value(from), key_and_value(to)) =>
        {
            for (key, value) in entries {
                prepare(rules, key, from.0.data_type(), to.0.data_type());
                prepare(rules, value, from.1.data_type(), to.1.data_type());
            }
        }
        (Value::Float(wide), ..) if goes_by_its_digits(*wide, from, to) => {
            *wide = match from {
                DataType::Float16 => f16_as_printed(f16::from_f64(*wide)),
                _ => f32_as_printed(*wide as f32),
            };
        }
        _ => {}
    }
    if rules == Rules::Cast
        && let Some(changed) = super::cast::change_kind(value, to)
    {
        *value = changed;
    }
}

/// Whether a narrow float should be taken as it prints: a `float` 0.1 is the decimal 0.1. What
/// is exact stays so, because the shortest digits of a large whole number are another number.
fn goes_by_its_digits(float: f64, from: &DataType, to: &DataType) -> bool {
    let wants_digits = match to {
        DataType::Float16 => f16::from_f64(float).to_f64() != float,
        _ => to.is_decimal() || to.is_string(),
    };
    wants_digits && float.fract() != 0.0 && matches!(from, DataType::Float16 | DataType::Float32)
}
