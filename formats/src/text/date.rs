//! Dates and times, as people and programs write them.

use arrow_array::timezone::Tz;
use arrow_array::types::Date32Type;
use arrow_schema::TimeUnit;
use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::{Spelling, TypeSource};
use crate::DateOrder;

/// `%B` reads `Jan` too.
const NAMED_MONTHS: [&str; 6] = [
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%A, %B %d, %Y",
    "%d-%B-%y",
];

/// A time on some clock, and how many seconds that clock is ahead of UTC, if the text says.
type Moment = (NaiveDateTime, Option<i32>);

pub fn days(text: &str, how: &Spelling) -> Option<i32> {
    let (local, offset) = moment(text, how)?;
    let is_a_day = local.time() == NaiveTime::MIN && offset.is_none();
    is_a_day.then(|| Date32Type::from_naive_date(local.date()))
}

pub fn time(text: &str, unit: TimeUnit, how: &Spelling) -> Option<i64> {
    // 12:30 might be a score, or minutes and seconds.
    let is_clear = how.typed > TypeSource::Values || text.matches(':').count() == 2;
    let (time, "") = clock(text).filter(|_| is_clear)? else {
        return None;
    };
    let seconds = time.num_seconds_from_midnight().into();
    count(seconds, time.nanosecond(), unit)
}

#[inline]
pub fn timestamp(text: &str, unit: TimeUnit, zone: Option<Tz>, how: &Spelling) -> Option<i64> {
    let may_be_a_count = how.typed == TypeSource::Option && how.date_format.is_none();
    if may_be_a_count && let Ok(count) = text.parse() {
        return Some(count);
    }
    let (local, offset) = moment(text, how)?;
    let seconds = match (offset, zone) {
        (None, None) => local.and_utc().timestamp(),
        (Some(offset), Some(_)) => local.and_utc().timestamp() - i64::from(offset),
        (None, Some(zone)) if how.typed > TypeSource::Values => {
            local.and_local_timezone(zone).single()?.timestamp()
        }
        _ => return None,
    };
    count(seconds, local.nanosecond(), unit)
}

#[inline]
fn count(seconds: i64, nanos: u32, unit: TimeUnit) -> Option<i64> {
    let (per_second, nanos_each) = match unit {
        TimeUnit::Second => (1, 1_000_000_000),
        TimeUnit::Millisecond => (1_000, 1_000_000),
        TimeUnit::Microsecond => (1_000_000, 1_000),
        TimeUnit::Nanosecond => (1_000_000_000, 1),
    };
    let count = i128::from(seconds) * per_second + i128::from(nanos / nanos_each);
    i64::try_from(count)
        .ok()
        .filter(|_| nanos.is_multiple_of(nanos_each))
}

#[inline]
fn moment(text: &str, how: &Spelling) -> Option<Moment> {
    if let Some(moment) = how.date_format.as_ref().and_then(|it| formatted(text, it)) {
        return Some(moment);
    }
    let usual = || {
        let (date, rest) = numeric_date(text, how).or_else(|| named_date(text))?;
        if rest.is_empty() {
            return Some((date.into(), None));
        }
        let rest = rest.strip_prefix(['T', ' ']).or(rest.strip_prefix(", "))?;
        let (time, rest) = clock(rest)?;
        let offset = match rest.trim_ascii_start() {
            "" => None,
            zone => Some(offset(zone)?),
        };
        Some((date.and_time(time), offset))
    };
    usual().or_else(|| {
        let mail = DateTime::parse_from_rfc2822(text).ok()?;
        Some((mail.naive_local(), Some(mail.offset().local_minus_utc())))
    })
}

fn formatted(text: &str, format: &str) -> Option<Moment> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
    let local = match (parsed.hour_mod_12(), parsed.timestamp()) {
        (None, None) => parsed.to_naive_date().ok()?.into(),
        _ => (parsed.to_naive_datetime_with_offset(parsed.offset().unwrap_or(0))).ok()?,
    };
    Some((local, parsed.offset()))
}

/// Takes up to nine digits: their value, how many they are, and the rest.
#[inline]
fn digits(text: &str) -> Option<(u32, usize, &str)> {
    let (mut value, mut len) = (0, 0);
    for digit in text.bytes().take(9).take_while(u8::is_ascii_digit) {
        (value, len) = (value * 10 + u32::from(digit - b'0'), len + 1);
    }
    (len > 0).then(|| (value, len, &text[len..]))
}

#[inline]
fn numeric_date<'a>(text: &'a str, how: &Spelling) -> Option<(NaiveDate, &'a str)> {
    let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
    let (first, first_len, rest) = digits(text)?;
    if first_len == 8 && how.typed > TypeSource::Values {
        return Some((date(first / 10_000, first / 100 % 100, first % 100)?, rest));
    }
    let separator = rest.bytes().next().filter(|it| b"-/.".contains(it))?;
    let (second, 1..=2, rest) = digits(&rest[1..])? else {
        return None;
    };
    let (third, third_len, rest) = digits(rest.strip_prefix(char::from(separator))?)?;
    // With points, 2024.1.2 and 1.2.24 are more likely to be versions.
    let is_padded = |len| separator != b'.' || text.len() - rest.len() == len;
    let year = match (first_len, third_len) {
        (4, 1..=2) if is_padded(10) => return Some((date(first, second, third)?, rest)),
        (1..=2, 4) => third,
        (1..=2, 2) if how.has_short_years && is_padded(8) => {
            third + if third < 69 { 2000 } else { 1900 }
        }
        _ => return None,
    };
    let order = match how.order {
        None if separator == b'.' || first == second => DateOrder::DayFirst,
        order => order?,
    };
    match order {
        DateOrder::DayFirst => Some((date(year, second, first)?, rest)),
        DateOrder::MonthFirst => Some((date(year, first, second)?, rest)),
    }
}

#[cold]
fn named_date(text: &str) -> Option<(NaiveDate, &str)> {
    NAMED_MONTHS.iter().find_map(|format| {
        let parsed = NaiveDate::parse_and_remainder(text, format).ok();
        parsed.filter(|(date, _)| date.year() >= 1000)
    })
}

/// Reads `9:30`, then perhaps `:15` and `.25`, then perhaps `PM`.
#[inline]
fn clock(text: &str) -> Option<(NaiveTime, &str)> {
    fn pair(text: &str) -> Option<(u32, &str)> {
        let (value, len, rest) = digits(text.strip_prefix(':')?)?;
        (len == 2).then_some((value, rest))
    }
    let (mut hour, 1..=2, rest) = digits(text)? else {
        return None;
    };
    let (minute, mut rest) = pair(rest)?;
    let (mut second, mut nanos) = (0, 0);
    if let Some(seconds) = pair(rest) {
        (second, rest) = seconds;
        if let Some((fraction, len, after)) = rest.strip_prefix(['.', ',']).and_then(digits) {
            (nanos, rest) = (fraction * 10_u32.pow(9 - len as u32), after);
        }
    }
    if let Some((half @ ("AM" | "am" | "PM" | "pm"), after)) = rest.trim_start().split_at_checked(2)
    {
        let afternoon = if half.starts_with(['P', 'p']) { 12 } else { 0 };
        hour = (1..=12).contains(&hour).then_some(hour % 12 + afternoon)?;
        rest = after;
    }
    let time = NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?;
    Some((time, rest))
}

fn offset(zone: &str) -> Option<i32> {
    let fixed: FixedOffset = match zone.len() {
        _ if matches!(zone, "Z" | "z" | "UTC" | "GMT") => return Some(0),
        3 => format!("{zone}:00").parse().ok()?,
        5 | 6 if zone.ends_with(|c: char| c.is_ascii_digit()) => zone.parse().ok()?,
        _ => return None,
    };
    Some(fixed.local_minus_utc())
}
