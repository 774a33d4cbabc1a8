//! Conversions among integers, floats and decimals. Each gives `None` rather than round.

use std::fmt;
use std::io::Write;

use arrow_array::types::{Decimal256Type, DecimalType};
use arrow_buffer::i256;
use half::f16;

use super::Value;

/// `digits * 10^-scale`, with room for the scale of any float.
#[derive(Clone, Copy)]
pub(super) struct Decimal {
    digits: i256,
    scale: i32,
}

impl Decimal {
    pub(super) fn new(digits: i256, scale: i8) -> Self {
        Self {
            digits,
            scale: scale.into(),
        }
    }

    /// Reads `-12.5` or `1.25e-3`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = i256::ZERO;
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = i256::from_i128(digit.to_digit(10)?.into());
            digits = digits
                .checked_mul(i256::from_i128(10))?
                .checked_add(digit)?;
        }
        if mantissa.starts_with('-') {
            digits = digits.wrapping_neg();
        }
        let scale = i32::try_from(fraction.len())
            .ok()?
            .checked_sub(exponent.parse().ok()?)?;
        Some(Self { digits, scale })
    }

    pub(super) fn to_value(self) -> Option<Value<'static>> {
        Some(Value::Decimal {
            digits: self.digits,
            scale: self.scale.try_into().ok()?,
        })
    }

    /// The float's true value, if that has few enough digits.
    fn exactly(float: f64) -> Option<Self> {
        if float == 0.0 || !float.is_finite() {
            return (float == 0.0).then_some(Self::new(i256::ZERO, 0));
        }
        // A subnormal is misread as a tiny normal number, and has too many digits either way.
        let mantissa = float.to_bits() & ((1 << 52) - 1) | 1 << 52;
        let zeros = mantissa.trailing_zeros();
        let exponent = (float.to_bits() >> 52 & 0x7FF) as i32 - 1075 + zeros as i32;
        let odd = i128::from(mantissa >> zeros) * float.signum() as i128;
        // 2^-n is 5^n * 10^-n.
        let (base, scale) = if exponent < 0 { (5, -exponent) } else { (2, 0) };
        let power = i256::from_i128(base).checked_pow(exponent.unsigned_abs())?;
        Some(Self {
            digits: power.checked_mul(i256::from_i128(odd))?,
            scale,
        })
    }

    /// The shortest decimal that reads back as the float.
    fn printing(float: f64) -> Option<Self> {
        printed(format_args!("{float:e}"), Self::parse)
    }

    /// The digits of the same number at another scale.
    fn at_scale(self, scale: i32) -> Option<i256> {
        if scale == self.scale || self.digits == i256::ZERO {
            return Some(self.digits);
        }
        let limit =
            Decimal256Type::MAX_FOR_EACH_PRECISION.get(scale.abs_diff(self.scale) as usize)?;
        let power = limit.wrapping_add(i256::ONE);
        if scale > self.scale {
            return self.digits.checked_mul(power);
        }
        let quotient = self.digits.checked_div(power)?;
        (quotient.wrapping_mul(power) == self.digits).then_some(quotient)
    }

    fn equals(self, other: Self) -> bool {
        self.at_scale(other.scale) == Some(other.digits)
    }

    /// The double that is this number, or a fraction that prints as it: 0.1 comes back as 0.1.
    fn to_f64(self) -> Option<f64> {
        // Any 15 digits print back from a double, and dividing two exact doubles rounds rightly.
        if let Some(digits) = self.digits.to_i128()
            && digits.unsigned_abs() < 10_u128.pow(f64::DIGITS)
            && let Ok(places @ 0..=18) = u32::try_from(self.scale)
        {
            return Some(digits as i64 as f64 / 10_i64.pow(places) as f64);
        }
        let float = read_float(format_args!("{}e{}", self.digits, -self.scale))?;
        let is_same = |other: Option<Self>| other.is_some_and(|other| other.equals(self));
        (is_same(Self::exactly(float)) || float.fract() != 0.0 && is_same(Self::printing(float)))
            .then_some(float)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.digits.to_string();
        let (sign, digits) = text.split_at(usize::from(self.digits.is_negative()));
        let places = self.scale.unsigned_abs() as usize;
        if self.scale <= 0 {
            let zeros = if digits == "0" { 0 } else { places };
            return write!(f, "{text}{}", "0".repeat(zeros));
        }
        let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
        let (whole, fraction) = padded.split_at(padded.len() - places);
        write!(f, "{sign}{whole}.{fraction}")
    }
}

/// Prints a number on the stack and reads it back.
fn printed<T>(number: fmt::Arguments<'_>, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
    let mut cursor = std::io::Cursor::new([0; 96]);
    cursor.write_fmt(number).ok()?;
    read(str::from_utf8(&cursor.get_ref()[..cursor.position() as usize]).ok()?)
}

fn read_float(number: fmt::Arguments<'_>) -> Option<f64> {
    printed(number, |text| text.parse().ok())
}

/// The double that prints as this float does: 0.1 rather than 0.10000000149.
pub(super) fn f32_as_printed(float: f32) -> f64 {
    read_float(format_args!("{float:e}")).unwrap_or(float.into())
}

/// As [`f32_as_printed`]. An `f16` prints with the digits of an `f32`, so this has to search.
pub(super) fn f16_as_printed(float: f16) -> f64 {
    let wide = float.to_f64();
    (0..5)
        .filter_map(|places| read_float(format_args!("{wide:.places$e}")))
        .find(|&short| f16::from_f64(short) == float)
        .unwrap_or(wide)
}

#[inline]
pub(super) fn to_integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let wide = match *value {
        Value::Int(number) => number.into(),
        Value::UInt(number) => number.into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => {
            number as i128
        }
        Value::Decimal { digits, scale } => Decimal::new(digits, scale).at_scale(0)?.to_i128()?,
        _ => return None,
    };
    wide.try_into().ok()
}

#[inline]
pub(super) fn to_f64(value: &Value) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(number),
        Value::Int(number) => (number as f64 as i128 == number.into()).then_some(number as f64),
        Value::UInt(number) => (number as f64 as i128 == number.into()).then_some(number as f64),
        Value::Decimal { digits, scale } => Decimal::new(digits, scale).to_f64(),
        _ => None,
    }
}

pub(super) fn to_f32(value: &Value) -> Option<f32> {
    narrow(value, |wide| wide as f32, f32_as_printed)
}

pub(super) fn to_f16(value: &Value) -> Option<f16> {
    narrow(value, f16::from_f64, f16_as_printed)
}

/// Any number must stay exact, except that it is enough for a float or a fraction to print as it did.
fn narrow<T: Copy + Into<f64>>(
    value: &Value,
    round: impl Fn(f64) -> T,
    as_printed: impl Fn(T) -> f64,
) -> Option<T> {
    let wide = to_f64(value)?;
    let narrow = round(wide);
    let is_exact = narrow.into() == wide || wide.is_nan();
    let goes_by_digits = matches!(value, Value::Float(_)) || wide.fract() != 0.0;
    (is_exact || goes_by_digits && as_printed(narrow) == wide).then_some(narrow)
}

/// The digits of the number in a decimal type.
pub(super) fn to_decimal(value: &Value, precision: u8, scale: i8) -> Option<i256> {
    let fit = |decimal: Decimal| {
        let digits = decimal.at_scale(scale.into())?;
        Decimal256Type::is_valid_decimal_precision(digits, precision).then_some(digits)
    };
    match *value {
        Value::Int(number) => fit(Decimal::new(number.into(), 0)),
        Value::UInt(number) => fit(Decimal::new(i256::from_i128(number.into()), 0)),
        Value::Decimal { digits, scale } => fit(Decimal::new(digits, scale)),
        // 2^63 prints as 9223372036854776000, which is another integer.
        Value::Float(number) if number.fract() == 0.0 => Decimal::exactly(number)
            .and_then(fit)
            .or_else(|| fit(Decimal::printing(number)?)),
        Value::Float(number) => fit(Decimal::printing(number)?),
        _ => None,
    }
}
