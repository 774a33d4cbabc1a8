//! The ways in which a column might be read.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, TimeUnit};

use crate::text::{self, Misfit, Spelling, TypeSource};
use crate::{DateOrder, DecimalMark, ReadOptions};

/// One way to read a column.
#[derive(Clone, PartialEq)]
pub struct Reading {
    /// `Null` stands for a column with no value so far, which is given out as text.
    pub data_type: DataType,
    pub spelling: Spelling,
}

impl Reading {
    pub fn parse(&self, cells: &[Option<&str>]) -> Result<ArrayRef, Misfit> {
        text::parse(cells, &self.data_type, &self.spelling)
    }
}

/// Only the form of a number is evidence of its spelling. That 1.005 does not fit a column of
/// whole numbers is no reason to read it as 1005.
pub fn probe(reading: &Reading) -> Reading {
    let mut probe = reading.clone();
    if reading.spelling.typed > TypeSource::Values && reading.data_type.is_numeric() {
        (probe.data_type, probe.spelling.typed) = (DataType::Float64, TypeSource::Option);
    }
    probe
}

/// Whether at least half of the first few values fit.
pub fn fits_most(reading: &Reading, cells: &[Option<&str>]) -> bool {
    let values = cells
        .iter()
        .filter(|cell| cell.is_some_and(|it| !text::means_null(it)))
        .take(16);
    let fitting = values
        .clone()
        .filter(|cell| reading.parse(&[**cell]).is_ok());
    2 * fitting.count() >= values.count()
}

pub fn is_spelled(reading: &Reading, given: &Spelling) -> bool {
    (reading.spelling.mark, reading.spelling.order) == (given.mark, given.order)
}

/// Whether all that fits `known` is sure to fit `other`, which saves parsing it again.
pub fn implies(known: &Reading, other: &Reading, given: &Spelling) -> bool {
    let has_no_fractions =
        known.data_type.is_integer() && known.spelling.typed == TypeSource::Values;
    let keeps_points = other.spelling.mark != Some(DecimalMark::Comma) || has_no_fractions;
    known.data_type == other.data_type && is_spelled(known, given) && keeps_points
        // Dates with points are day first unless an order is given.
        && other.spelling.order != Some(DateOrder::MonthFirst)
}

/// The readings of one type: in the given spelling, then in those that the options leave open.
pub fn spellings(data_type: &DataType, given: &Spelling) -> Vec<Reading> {
    let mut spellings = vec![given.clone()];
    if data_type.is_numeric() && given.mark.is_none() {
        spellings.extend(
            [DecimalMark::Point, DecimalMark::Comma].map(|mark| Spelling {
                mark: Some(mark),
                ..given.clone()
            }),
        );
    }
    let has_days = matches!(
        data_type,
        DataType::Date32 | DataType::Date64 | DataType::Timestamp(..)
    );
    if has_days && given.order.is_none() {
        for has_short_years in [false, true] {
            spellings.extend(
                [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| Spelling {
                    order: Some(order),
                    has_short_years,
                    ..given.clone()
                }),
            );
        }
    }
    let reading = |spelling| Reading {
        data_type: data_type.clone(),
        spelling,
    };
    spellings.into_iter().map(reading).collect()
}

pub fn all_readings(options: &ReadOptions) -> Vec<Reading> {
    use {DataType::*, TimeUnit::*};
    let types = [
        Null,
        Boolean,
        Int64,
        UInt64,
        Float64,
        Date32,
        Timestamp(Microsecond, None),
        Timestamp(Nanosecond, None),
        Timestamp(Microsecond, Some("UTC".into())),
        Timestamp(Nanosecond, Some("UTC".into())),
        Time64(Microsecond),
        Time64(Nanosecond),
        Utf8,
    ];
    let given = Spelling::new(TypeSource::Values, options);
    let mut readings: Vec<_> = types.iter().flat_map(|it| spellings(it, &given)).collect();
    // 1.234 is a fraction before it is a whole number with its digits in groups.
    readings.sort_by_key(|it| (it.data_type.is_string(), !is_spelled(it, &given)));
    readings
}
