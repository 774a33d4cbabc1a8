//! `numeric`, to and from plain decimal digits. Its binary form is in base 10,000: the count of
//! groups, the power of the first, the sign, the digits after the point, and then the groups.

use std::fmt::Display;

use bytes::{Buf, BufMut, BytesMut};
use datafusion::arrow::datatypes::{DECIMAL128_MAX_PRECISION, DECIMAL256_MAX_PRECISION, DataType};

const POSITIVE: u16 = 0;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;
/// On either side of the point. No column holds more, and ten bytes could ask for 100,000.
const DIGITS: u16 = 400;

/// The digits of an integer times ten to the power of `-scale`.
pub fn scaled(integer: impl Display, scale: i8) -> String {
    let text = integer.to_string();
    let (sign, digits) = text.split_at(text.starts_with('-').into());
    let places = usize::from(scale.unsigned_abs());
    if scale > 0 {
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        format!("{sign}{whole}.{fraction}")
    } else if digits == "0" {
        text
    } else {
        text + &"0".repeat(places)
    }
}

/// The narrowest type that holds a number exactly, if it is written plainly and any does.
pub fn decimal_type(text: &str) -> Option<DataType> {
    let (whole, fraction) = parts(text);
    let is_plain = whole
        .bytes()
        .chain(fraction.bytes())
        .all(|it| it.is_ascii_digit());
    let precision = u8::try_from(whole.len() + fraction.len())
        .ok()
        .filter(|_| is_plain)?;
    match precision {
        0 => None,
        1..=DECIMAL128_MAX_PRECISION => Some(DataType::Decimal128(precision, fraction.len() as i8)),
        _ if precision > DECIMAL256_MAX_PRECISION => None,
        _ => Some(DataType::Decimal256(precision, fraction.len() as i8)),
    }
}

fn parts(text: &str) -> (&str, &str) {
    let digits = text.strip_prefix('-').unwrap_or(text);
    digits.split_once('.').unwrap_or((digits, ""))
}

pub fn write(text: &str, out: &mut BytesMut) {
    let (whole, fraction) = parts(text);
    let before = whole.len().next_multiple_of(4);
    let after = fraction.len().next_multiple_of(4);
    let padded = format!("{whole:0>before$}{fraction:0<after$}");
    let group = |digits: &[u8]| {
        digits
            .iter()
            .fold(0, |sum, it| sum * 10 + u16::from(it - b'0'))
    };
    let groups: Vec<u16> = padded.as_bytes().chunks(4).map(group).collect();
    let first = groups.iter().position(|&it| it != 0);
    let end = groups
        .iter()
        .rposition(|&it| it != 0)
        .map_or(0, |last| last + 1);
    let groups = &groups[first.unwrap_or(0)..end];

    out.put_u16(groups.len() as u16);
    out.put_i16(first.map_or(0, |first| (before / 4) as i16 - 1 - first as i16));
    out.put_u16(if text.starts_with('-') {
        NEGATIVE
    } else {
        POSITIVE
    });
    out.put_u16(fraction.len() as u16);
    groups.iter().for_each(|&group| out.put_u16(group));
}

pub fn read(mut bytes: &[u8]) -> Option<String> {
    let mut next = || bytes.try_get_u16().ok();
    let (count, power, sign, scale) = (next()?, i32::from(next()? as i16), next()?, next()?);
    if power > i32::from(DIGITS / 4) || scale > DIGITS {
        return None;
    }
    let groups = (0..count).map(|_| next().filter(|&group| group < 10_000));
    let groups: Vec<_> = groups.collect::<Option<_>>()?;
    let sign = match sign {
        POSITIVE => "",
        NEGATIVE => "-",
        NAN => return Some("NaN".into()),
        INFINITY => return Some("Infinity".into()),
        NEGATIVE_INFINITY => return Some("-Infinity".into()),
        _ => return None,
    };
    let digits = |of_power: i32| {
        let group = usize::try_from(power - of_power)
            .ok()
            .and_then(|at| groups.get(at));
        format!("{:04}", group.unwrap_or(&0))
    };
    let whole: String = (0..=power).rev().map(digits).collect();
    let fraction: String = (1..=scale.div_ceil(4))
        .map(|at| digits(-i32::from(at)))
        .collect();
    let point = if scale > 0 { "." } else { "" };
    let (whole, fraction) = (whole.trim_start_matches('0'), &fraction[..scale.into()]);
    Some(format!("{sign}{whole:0>1}{point}{fraction}"))
}
