//! The types that columns have on the wire.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType::{self, *};
use arrow_schema::TimeUnit::Nanosecond;
use arrow_schema::{ArrowError, Field, FieldRef};

/// The type without dictionaries, run ends or views. A few rows of those carry a whole block's
/// values with them.
pub fn plain(data_type: &DataType) -> DataType {
    let field = |field: &FieldRef| -> FieldRef {
        let data_type = plain(field.data_type());
        field.as_ref().clone().with_data_type(data_type).into()
    };
    match data_type {
        Dictionary(_, values) => plain(values),
        RunEndEncoded(_, values) => plain(values.data_type()),
        Utf8View => Utf8,
        BinaryView => Binary,
        List(item) | ListView(item) => List(field(item)),
        LargeList(item) | LargeListView(item) => LargeList(field(item)),
        FixedSizeList(item, len) => FixedSizeList(field(item), *len),
        Struct(fields) => Struct(fields.iter().map(field).collect()),
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        other => other.clone(),
    }
}

/// The types of the arrays that lie directly within one of this type, in a batch.
pub(super) fn children(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => {
            vec![item.data_type()]
        }
        FixedSizeList(item, _) | Map(item, _) => vec![item.data_type()],
        RunEndEncoded(ends, values) => vec![ends.data_type(), values.data_type()],
        Struct(fields) => fields.iter().map(|it| it.data_type()).collect(),
        Union(fields, _) => fields.iter().map(|(_, it)| it.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// About the bytes of one value, even a null, if each list in it has one item.
pub(crate) fn fixed_bytes(data_type: &DataType) -> usize {
    match data_type {
        FixedSizeBinary(width) => (*width as usize).max(1),
        FixedSizeList(item, len) => {
            fixed_bytes(item.data_type()).saturating_mul((*len as usize).max(1))
        }
        Dictionary(_, values) => fixed_bytes(values),
        _ => {
            let own = data_type.primitive_width().unwrap_or(1);
            let children = children(data_type).into_iter().map(fixed_bytes);
            children.fold(own, usize::saturating_add)
        }
    }
}

/// The nearest type that all of Deephaven's clients read, and its name in Java.
pub(super) fn deephaven(data_type: &DataType) -> (DataType, String) {
    let data_type = plain(data_type);
    if let List(item) | LargeList(item) | FixedSizeList(item, _) = &data_type
        && let Some((item, java)) = deephaven_scalar(item.data_type())
    {
        return (
            List(Field::new_list_field(item, true).into()),
            format!("{java}[]"),
        );
    }
    let (data_type, java) = deephaven_scalar(&data_type).unwrap_or((Utf8, "java.lang.String"));
    (data_type, java.into())
}

fn deephaven_scalar(data_type: &DataType) -> Option<(DataType, &'static str)> {
    Some(match data_type {
        Boolean => (Boolean, "java.lang.Boolean"),
        Int8 => (Int8, "byte"),
        Int16 | UInt8 => (Int16, "short"),
        Int32 | UInt16 => (Int32, "int"),
        Int64 | UInt32 | UInt64 | Duration(_) => (Int64, "long"),
        Float16 | Float32 => (Float32, "float"),
        Float64 => (Float64, "double"),
        Utf8 | LargeUtf8 => (Utf8, "java.lang.String"),
        Timestamp(..) => (
            Timestamp(Nanosecond, Some("UTC".into())),
            "java.time.Instant",
        ),
        Date32 | Date64 => (Date64, "java.time.LocalDate"),
        Time32(_) | Time64(_) => (Time64(Nanosecond), "java.time.LocalTime"),
        _ => return None,
    })
}

/// A cast that fails on a value that does not fit, rather than make it null.
pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef, ArrowError> {
    let options = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    cast_with_options(array, to, &options)
}

/// The array in a type that [`plain`] or [`deephaven`] gave for it.
pub(super) fn convert(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, ArrowError> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    if *to == Utf8 && !plain(array.data_type()).is_string() {
        let formatter = ArrayFormatter::try_new(array, &FormatOptions::default())?;
        let nulls = array.logical_nulls();
        let text = |row| {
            let is_valid = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            is_valid
                .then(|| formatter.value(row).try_to_string())
                .transpose()
        };
        let texts: Result<StringArray, _> = (0..array.len()).map(text).collect();
        return Ok(Arc::new(texts?));
    }
    cast(array, to)
}
