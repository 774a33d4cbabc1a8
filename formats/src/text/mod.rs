//! Cells of text to an array of a given type. Nothing is cut short or guessed.

mod date;
mod misfit;
mod number;

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, NullArray, PrimitiveArray, StringArray, timezone::Tz,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, TimeUnit};

pub use misfit::explain;

use crate::{DateOrder, DecimalMark, ReadOptions};

/// Where a column's type comes from. The surer it is, the more spellings are taken.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum TypeSource {
    /// The values. They must look like nothing else.
    Values,
    /// The table. `5.0` is a whole number, and `yes` is true.
    Table,
    /// `--type`. `007` is 7, and a number is a count of a timestamp's units.
    Option,
}

/// How the values of a column are written.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelling {
    pub typed: TypeSource,
    /// Without one, numbers have a point and no groups.
    pub mark: Option<DecimalMark>,
    /// Without one, only dates that need none are taken.
    pub order: Option<DateOrder>,
    pub has_short_years: bool,
    pub date_format: Option<Arc<str>>,
}

impl Spelling {
    pub fn new(typed: TypeSource, options: &ReadOptions) -> Self {
        Self {
            typed,
            mark: options.decimal_mark,
            order: options.date_order,
            has_short_years: options.date_order.is_some(),
            date_format: options.date_format.as_deref().map(Arc::from),
        }
    }
}

/// Why cells do not make an array.
pub enum Misfit {
    /// The first cell that is not of the type.
    Row(usize),
    Type(ArrowError),
}

impl From<ArrowError> for Misfit {
    fn from(error: ArrowError) -> Self {
        Self::Type(error)
    }
}

/// Whether this stands for no value in a column that does not hold text.
pub fn means_null(text: &str) -> bool {
    matches!(
        text.trim(),
        "" | "NA" | "N/A" | "n/a" | "#N/A" | "NULL" | "null" | "None" | "\\N"
    )
}

pub fn parse(cells: &[Option<&str>], to: &DataType, how: &Spelling) -> Result<ArrayRef, Misfit> {
    use {DataType as T, TimeUnit::*};

    // Most types are stored as an integer, which Arrow then relabels without a copy.
    macro_rules! parsed {
        ($type:ty, $parse:expr) => {
            cast(Arc::new(primitive::<$type>(cells, $parse)?), to)
        };
    }
    macro_rules! integer {
        ($type:ty) => {
            parsed!($type, |text| number::integer(text, how))
        };
    }
    macro_rules! decimal {
        ($type:ty, $precision:expr, $scale:expr) => {{
            let parse = |text: &str| number::decimal::<$type>(text, $precision, $scale, how);
            let array = primitive::<$type>(cells, parse)?;
            Ok(Arc::new(
                array.with_precision_and_scale($precision, $scale)?,
            ))
        }};
    }
    match *to {
        T::Utf8 | T::LargeUtf8 | T::Utf8View => cast(strings(cells)?, to),
        T::Null => each(cells, |_| None::<()>).map(|_| Arc::new(NullArray::new(cells.len())) as _),
        T::Boolean => {
            let flags = each(cells, |text| boolean(text, how))?;
            Ok(Arc::new(BooleanArray::from(flags)))
        }
        T::Int8 => integer!(Int8Type),
        T::Int16 => integer!(Int16Type),
        T::Int32 => integer!(Int32Type),
        T::Int64 | T::Duration(_) => integer!(Int64Type),
        T::UInt8 => integer!(UInt8Type),
        T::UInt16 => integer!(UInt16Type),
        T::UInt32 => integer!(UInt32Type),
        T::UInt64 => integer!(UInt64Type),
        T::Float16 => parsed!(Float64Type, |text| number::float(text, 11, 65504.0, how)),
        T::Float32 => parsed!(Float64Type, |it| number::float(it, 24, 3.4028235e38, how)),
        T::Float64 => parsed!(Float64Type, |text| number::float(text, 53, f64::MAX, how)),
        T::Decimal32(precision, scale) => decimal!(Decimal32Type, precision, scale),
        T::Decimal64(precision, scale) => decimal!(Decimal64Type, precision, scale),
        T::Decimal128(precision, scale) => decimal!(Decimal128Type, precision, scale),
        T::Decimal256(precision, scale) => decimal!(Decimal256Type, precision, scale),
        T::Date32 | T::Date64 => parsed!(Date32Type, |text| date::days(text, how)),
        T::Time32(unit @ (Second | Millisecond)) => {
            parsed!(Int32Type, |it| date::time(it, unit, how)?.try_into().ok())
        }
        T::Time64(unit) => parsed!(Int64Type, |text| date::time(text, unit, how)),
        T::Timestamp(unit, ref zone) => {
            let zone = zone.as_deref().map(str::parse::<Tz>).transpose()?;
            parsed!(Int64Type, |text| date::timestamp(text, unit, zone, how))
        }
        T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => {
            let bytes = each(cells, number::hexadecimal)?;
            cast(Arc::new(BinaryArray::from_iter(bytes)), to)
        }
        T::Dictionary(_, ref values) => cast(parse(cells, values, how)?, to),
        T::RunEndEncoded(_, ref values) => cast(parse(cells, values.data_type(), how)?, to),
        _ => cast(strings(cells)?, to),
    }
}

pub fn cast(array: ArrayRef, to: &DataType) -> Result<ArrayRef, Misfit> {
    let options = CastOptions {
        safe: false,
        ..Default::default()
    };
    Ok(cast_with_options(&array, to, &options)?)
}

fn strings(cells: &[Option<&str>]) -> Result<ArrayRef, ArrowError> {
    let lengths = cells.iter().map(|cell| cell.map_or(0, str::len));
    let len = lengths.clone().sum();
    i32::try_from(len).map_err(|_| ArrowError::OffsetOverflowError(len))?;
    let offsets = OffsetBuffer::from_lengths(lengths);
    let mut bytes = Vec::with_capacity(len);
    for text in cells.iter().flatten() {
        bytes.extend_from_slice(text.as_bytes());
    }
    let array = StringArray::try_new(offsets, bytes.into(), nulls(cells))?;
    Ok(Arc::new(array))
}

pub fn nulls(cells: &[Option<&str>]) -> Option<NullBuffer> {
    let is_present = cells.iter().map(Option::is_some);
    cells.contains(&None).then(|| is_present.collect())
}

/// One cell's value. The outer `None` is a misfit.
#[inline]
fn value<T>(cell: Option<&str>, parse: &impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
    #[cold]
    fn untidy<T>(text: &str, parse: &dyn Fn(&str) -> Option<T>) -> Option<Option<T>> {
        match means_null(text) {
            true => Some(None),
            false => parse(&text.trim().replace('−', "-")).map(Some),
        }
    }
    let Some(text) = cell else { return Some(None) };
    parse(text).map(Some).or_else(|| untidy(text, parse))
}

fn each<T>(
    cells: &[Option<&str>],
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Vec<Option<T>>, Misfit> {
    (cells.iter().enumerate())
        .map(|(row, cell)| value(*cell, &parse).ok_or(Misfit::Row(row)))
        .collect()
}

fn primitive<T: ArrowPrimitiveType>(
    cells: &[Option<&str>],
    parse: impl Fn(&str) -> Option<T::Native>,
) -> Result<PrimitiveArray<T>, Misfit> {
    let mut values = Vec::with_capacity(cells.len());
    let mut nulls = NullBufferBuilder::new(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        let Some(value) = value(*cell, &parse) else {
            return Err(Misfit::Row(row));
        };
        if value.is_none() {
            nulls.append_n_non_nulls(row - nulls.len());
            nulls.append_null();
        }
        values.push(value.unwrap_or_default());
    }
    nulls.append_n_non_nulls(cells.len() - nulls.len());
    Ok(PrimitiveArray::new(values.into(), nulls.finish()))
}

fn boolean(text: &str, how: &Spelling) -> Option<bool> {
    let spellings = match how.typed {
        TypeSource::Values => 1,
        _ => usize::MAX,
    };
    let is_among =
        |words: [&str; 5]| (words.iter().take(spellings)).any(|it| it.eq_ignore_ascii_case(text));
    let is_true = is_among(["true", "1", "yes", "y", "t"]);
    (is_true || is_among(["false", "0", "no", "n", "f"])).then_some(is_true)
}
