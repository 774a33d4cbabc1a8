//! Numbers, as people and programs write them.

use std::borrow::Cow;
use std::str::FromStr;

use arrow_array::types::DecimalType;
use arrow_cast::parse::parse_decimal;

use super::{Spelling, TypeSource};
use crate::DecimalMark;

#[inline]
pub fn integer<T: FromStr>(text: &str, how: &Spelling) -> Option<T> {
    let text = plain(text, how)?;
    text.parse().ok().or_else(|| {
        // pandas writes 5 as 5.0 if the column has a gap.
        let (whole, fraction) = text.split_once('.')?;
        let is_whole =
            how.typed > TypeSource::Values && fraction.bytes().all(|digit| digit == b'0');
        whole.parse().ok().filter(|_| is_whole)
    })
}

/// A float of a type that has this many bits of precision, and this largest value.
#[inline]
pub fn float(text: &str, precision_bits: u32, max: f64, how: &Spelling) -> Option<f64> {
    let text = plain(text, how)?;
    let value: f64 = text.parse().ok()?;
    if value.abs() < (1_u64 << precision_bits) as f64 {
        return Some(value);
    }
    let fits = if value.is_finite() {
        // From here up, digits that are written out would be lost, as those of a long id.
        let is_rounded = text.contains(['e', 'E']) || text.ends_with(".0");
        value.abs() <= max && (is_rounded || how.typed == TypeSource::Option)
    } else {
        let word = text.trim_start_matches(['-', '+']);
        matches!(word, "NaN" | "nan" | "inf" | "Inf" | "Infinity")
    };
    fits.then_some(value)
}

pub fn decimal<T: DecimalType>(
    text: &str,
    precision: u8,
    scale: i8,
    how: &Spelling,
) -> Option<T::Native> {
    let text = plain(text, how)?;
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    // Arrow cuts off digits beyond the scale, so it gets a whole number of the smallest units.
    let mut units = format!("{whole}{fraction}");
    let shift = i64::from(scale) + i64::from(exponent.parse::<i8>().ok()?) - fraction.len() as i64;
    if !units.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let is_zero = units.trim_start_matches(['-', '+', '0']).is_empty();
    if !is_zero && !(shift..0).all(|_| units.pop() == Some('0')) {
        return None;
    }
    units.extend((0..shift).map(|_| '0'));
    let is_short = units.len() <= u8::MAX.into();
    is_short.then(|| parse_decimal::<T>(&units, precision, 0).ok())?
}

pub fn hexadecimal(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    (text.as_bytes().chunks(2))
        .map(|pair| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8))
        .collect()
}

/// The number with a point and no groups, unless it is a code that only looks like a number.
#[inline]
fn plain<'a>(text: &'a str, how: &Spelling) -> Option<Cow<'a, str>> {
    if how.typed < TypeSource::Option && is_a_code(text) {
        return None;
    }
    match how.mark {
        None => Some(text.into()),
        Some(mark) => ungrouped(text, mark, how.typed),
    }
}

/// A postcode with its leading zero, or a telephone number with its plus.
#[inline]
fn is_a_code(text: &str) -> bool {
    match text.as_bytes() {
        [b'0', b'0'..=b'9', ..] | [b'-' | b'+', b'0', b'0'..=b'9', ..] => true,
        [b'+', digits @ ..] => digits.len() > 6 && digits.iter().all(u8::is_ascii_digit),
        _ => false,
    }
}

fn ungrouped(text: &str, mark: DecimalMark, typed: TypeSource) -> Option<Cow<'_, str>> {
    let (point, other) = match mark {
        DecimalMark::Point => ('.', ','),
        DecimalMark::Comma => (',', '.'),
    };
    let (whole, fraction) = match text.split_once(point) {
        Some((whole, fraction)) => (whole, Some(fraction)),
        None => (text, None),
    };
    // With nothing more to go by, 555 123 456 is a telephone number.
    let spaces_group = fraction.is_some() || typed > TypeSource::Values;
    let is_separator = |c| {
        c == other || matches!(c, '\'' | '’' | '\u{a0}' | '\u{202f}') || (c == ' ' && spaces_group)
    };
    let mut groups = whole.split(is_separator);
    let first = groups.next()?;
    if first.len() == text.len() {
        return Some(text.into());
    }
    let lead = first.trim_start_matches(['-', '+']);
    let can_lead = (1..=3).contains(&lead.len()) && !lead.starts_with('0');
    let mut number = String::from(first);
    for group in groups {
        (can_lead && group.len() == 3).then(|| number.push_str(group))?;
    }
    if let Some(fraction) = fraction {
        number.extend([".", fraction]);
    }
    Some(number.into())
}
