//! Values as an Arrow array.

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::{Value, encode, type_name};
use crate::column::Shape;
use crate::error::{Result, invalid};

/// An array of these values, each converted as it would be for a column of `data_type`.
pub fn array_of_values(values: &[Value], data_type: &DataType) -> Result<ArrayRef> {
    let shape = Shape::of(data_type)?;
    let (mut bytes, mut cells) = (Vec::new(), Vec::with_capacity(values.len()));
    for value in values {
        let start = bytes.len();
        let is_valid = encode(value, data_type, &mut bytes)?;
        cells.push(is_valid.then_some(start..bytes.len()));
    }
    let array = shape.array_of_cells(cells.into_iter().map(|cell| cell.map(|at| &bytes[at])))?;
    if array.len() < values.len() {
        let name = type_name(data_type);
        return Err(invalid!("these values do not fit one array of {name}"));
    }
    Ok(array)
}
