//! Between DataFusion's values, the core's, and Arrow.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::kernels::cmp::neq;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Float64Type, Schema, SchemaRef, TimeUnit, i256};
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use ticktable::{Row, Value, array_of_values, type_name};

use crate::error::{Result, refuse};

/// The type of the values, looking through a dictionary.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    }
}

/// `None` for a type whose values the core and DataFusion might not order alike.
pub(crate) fn value_of(scalar: &ScalarValue) -> Option<Value<'static>> {
    use ScalarValue as S;
    use TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};

    let timestamp = |value: i64, unit, zone: &Option<Arc<str>>| Value::Timestamp {
        value,
        unit,
        zone: zone.as_ref().map(|zone| zone.to_string().into()),
    };
    let time = |value, unit| Value::Time { value, unit };
    let duration = |value, unit| Value::Duration { value, unit };
    let decimal = |digits, &scale: &i8| Value::Decimal { digits, scale };
    Some(match scalar {
        _ if scalar.is_null() => Value::Null,
        S::Boolean(Some(it)) => Value::Bool(*it),
        S::Int8(Some(it)) => Value::Int((*it).into()),
        S::Int16(Some(it)) => Value::Int((*it).into()),
        S::Int32(Some(it)) => Value::Int((*it).into()),
        S::Int64(Some(it)) => Value::Int(*it),
        S::UInt8(Some(it)) => Value::UInt((*it).into()),
        S::UInt16(Some(it)) => Value::UInt((*it).into()),
        S::UInt32(Some(it)) => Value::UInt((*it).into()),
        S::UInt64(Some(it)) => Value::UInt(*it),
        S::Float32(Some(it)) => Value::Float((*it).into()),
        S::Float64(Some(it)) => Value::Float(*it),
        S::Decimal32(Some(it), _, scale) => decimal(i256::from(*it), scale),
        S::Decimal64(Some(it), _, scale) => decimal(i256::from(*it), scale),
        S::Decimal128(Some(it), _, scale) => decimal(i256::from_i128(*it), scale),
        S::Decimal256(Some(it), _, scale) => decimal(*it, scale),
        S::Utf8(Some(it)) | S::LargeUtf8(Some(it)) | S::Utf8View(Some(it)) => {
            Value::Str(it.clone().into())
        }
        S::Binary(Some(it))
        | S::LargeBinary(Some(it))
        | S::BinaryView(Some(it))
        | S::FixedSizeBinary(_, Some(it)) => Value::Bytes(it.clone().into()),
        S::Date32(Some(days)) => Value::Date {
            days: (*days).into(),
        },
        S::Time32Second(Some(it)) => time((*it).into(), Second),
        S::Time32Millisecond(Some(it)) => time((*it).into(), Millisecond),
        S::Time64Microsecond(Some(it)) => time(*it, Microsecond),
        S::Time64Nanosecond(Some(it)) => time(*it, Nanosecond),
        S::TimestampSecond(Some(it), zone) => timestamp(*it, Second, zone),
        S::TimestampMillisecond(Some(it), zone) => timestamp(*it, Millisecond, zone),
        S::TimestampMicrosecond(Some(it), zone) => timestamp(*it, Microsecond, zone),
        S::TimestampNanosecond(Some(it), zone) => timestamp(*it, Nanosecond, zone),
        S::DurationSecond(Some(it)) => duration(*it, Second),
        S::DurationMillisecond(Some(it)) => duration(*it, Millisecond),
        S::DurationMicrosecond(Some(it)) => duration(*it, Microsecond),
        S::DurationNanosecond(Some(it)) => duration(*it, Nanosecond),
        S::Dictionary(_, value) => return value_of(value),
        _ => return None,
    })
}

/// Whether [`value_of`] takes the values of a type.
pub(crate) fn is_ordered(data_type: &DataType) -> bool {
    use DataType::{Date64, Float16, Interval};

    match value_type(data_type) {
        Date64 | Float16 | Interval(_) => false,
        plain => {
            plain.is_primitive()
                || plain.is_string()
                || plain.is_binary()
                || *plain == DataType::Boolean
        }
    }
}

/// Fails, where Arrow would give a null.
pub(crate) fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let strictly = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    Ok(cast_with_options(array, to, &strictly)?)
}

/// As [`cast`], and refuses a number that would become another.
pub(crate) fn cast_unrounded(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let converted = cast(array, to)?;
    if array.data_type() != to && array.data_type().is_numeric() && to.is_numeric() {
        let changed = neq(&cast(&converted, array.data_type())?, array)?;
        if let Some(row) = changed.iter().position(|it| it == Some(true)) {
            let number = array_value_to_string(array, row)?;
            let number = if number.contains('e') {
                &number
            } else {
                number.trim_end_matches('0')
            };
            refuse!(
                InvalidData,
                "{number} does not fit {}; round or cast it",
                type_name(to)
            );
        }
    }
    Ok(converted)
}

pub(crate) fn batch_of(
    schema: &SchemaRef,
    arrays: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema.clone(),
        arrays,
        &options,
    )?)
}

/// The same columns in the same order, with the names and types of `schema`.
pub(crate) fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields());
    let arrays = columns.map(
        |(array, field)| match array.data_type() == field.data_type() {
            true => Ok(array.clone()),
            false => cast(array, field.data_type()),
        },
    );
    batch_of(schema, arrays.collect::<Result<_>>()?, batch.num_rows())
}

pub(crate) fn nullable(schema: &Schema) -> SchemaRef {
    let fields = schema.fields().iter();
    let fields = fields.map(|field| field.as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub(crate) fn batch_of_rows(schema: &SchemaRef, mut rows: Vec<Vec<Value>>) -> Result<RecordBatch> {
    let mut arrays = Vec::with_capacity(schema.fields().len());
    for (column, field) in schema.fields().iter().enumerate() {
        let take = |row: &mut Vec<_>| std::mem::replace(&mut row[column], Value::Null);
        let values: Vec<_> = rows.iter_mut().map(take).collect();
        arrays.push(array_of_values(&values, field.data_type())?);
    }
    batch_of(schema, arrays, rows.len())
}

pub(crate) fn values_at(row: Row, columns: &[usize]) -> Result<Vec<Value<'static>>> {
    columns
        .iter()
        .map(|&column| Ok(row.value(column)?.into_owned()))
        .collect()
}

/// The bytes of the rows themselves, not of whatever they are slices of.
pub(crate) fn bytes_of(batch: &RecordBatch) -> usize {
    let size = |array: &ArrayRef| {
        let sliced = array.to_data().get_slice_memory_size();
        sliced.unwrap_or_else(|_| array.get_array_memory_size())
    };
    batch.columns().iter().map(size).sum()
}

/// Some columns of each row as bytes, which are equal where the core takes them for one key.
pub(crate) fn identities(batch: &RecordBatch, columns: &[usize]) -> Result<Rows> {
    let canonical = |&column: &usize| -> Result<ArrayRef> {
        let array = batch.column(column);
        if !value_type(array.data_type()).is_floating() {
            return Ok(array.clone());
        }
        let floats = cast(array, &DataType::Float64)?;
        let one_of_each = |it: f64| if it.is_nan() { f64::NAN } else { it + 0.0 };
        let floats = floats.as_primitive::<Float64Type>();
        Ok(Arc::new(floats.unary::<_, Float64Type>(one_of_each)))
    };
    let arrays = columns.iter().map(canonical).collect::<Result<Vec<_>>>()?;
    let fields = arrays
        .iter()
        .map(|it| SortField::new(it.data_type().clone()));
    Ok(RowConverter::new(fields.collect())?.convert_columns(&arrays)?)
}

/// The rows for which `keep`, given their identity, says so.
pub(crate) fn filter_by_identity(
    batch: &RecordBatch,
    columns: &[usize],
    mut keep: impl FnMut(&[u8]) -> bool,
) -> Result<RecordBatch> {
    let kept: Vec<bool> = identities(batch, columns)?
        .iter()
        .map(|it| keep(it.data()))
        .collect();
    Ok(datafusion::arrow::compute::filter_record_batch(
        batch,
        &kept.into(),
    )?)
}
