//! Conversions among dates, times and their units. Each gives `None` rather than round or wrap.

use arrow_schema::TimeUnit;

use super::Value;

pub(super) const UNITS: [TimeUnit; 4] = [
    TimeUnit::Second,
    TimeUnit::Millisecond,
    TimeUnit::Microsecond,
    TimeUnit::Nanosecond,
];
pub(super) const NANOS_PER_MILLI: i64 = 1_000_000;

pub(super) fn unit_name(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Second => "s",
        TimeUnit::Millisecond => "ms",
        TimeUnit::Microsecond => "us",
        TimeUnit::Nanosecond => "ns",
    }
}

pub(super) fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

pub(super) fn per_day(unit: TimeUnit) -> i64 {
    86_400 * per_second(unit)
}

/// In Arrow an empty zone means none.
pub(super) fn is_zoned(zone: Option<&str>) -> bool {
    zone.is_some_and(|name| !name.is_empty())
}

#[inline]
pub(super) fn divide_exactly(count: i64, by: i64) -> Option<i64> {
    (count % by == 0).then_some(count / by)
}

#[inline]
pub(super) fn rescale(count: i64, from: TimeUnit, to: TimeUnit) -> Option<i64> {
    match to as i8 - from as i8 {
        0 => Some(count),
        1 => count.checked_mul(1_000),
        2 => count.checked_mul(1_000_000),
        3 => count.checked_mul(1_000_000_000),
        -1 => divide_exactly(count, 1_000),
        -2 => divide_exactly(count, 1_000_000),
        _ => divide_exactly(count, 1_000_000_000),
    }
}

/// An integer, which any temporal column takes as a count of its own unit.
fn raw_count(value: &Value) -> Option<i64> {
    match *value {
        Value::Int(count) => Some(count),
        Value::UInt(count) => count.try_into().ok(),
        _ => None,
    }
}

pub(super) fn to_days(value: &Value) -> Option<i64> {
    match value {
        Value::Date { days } => Some(*days),
        Value::Timestamp { value, unit, zone } if !is_zoned(zone.as_deref()) => {
            divide_exactly(*value, per_day(*unit))
        }
        _ => raw_count(value),
    }
}

pub(super) fn to_date64(value: &Value) -> Option<i64> {
    let day = per_day(TimeUnit::Millisecond);
    to_timestamp(value, TimeUnit::Millisecond, false).filter(|millis| millis % day == 0)
}

pub(super) fn to_time(value: &Value, to: TimeUnit) -> Option<i64> {
    let count = match *value {
        Value::Time { value, unit } => rescale(value, unit, to),
        _ => raw_count(value),
    };
    count.filter(|count| (0..per_day(to)).contains(count))
}

#[inline]
pub(super) fn to_timestamp(value: &Value, to: TimeUnit, zoned: bool) -> Option<i64> {
    match value {
        Value::Timestamp { value, unit, zone } if is_zoned(zone.as_deref()) == zoned => {
            rescale(*value, *unit, to)
        }
        Value::Date { days } if !zoned => days.checked_mul(per_day(to)),
        _ => raw_count(value),
    }
}

pub(super) fn to_duration(value: &Value, to: TimeUnit) -> Option<i64> {
    match *value {
        Value::Duration { value, unit } => rescale(value, unit, to),
        _ => raw_count(value),
    }
}
