//! The order of cells.

use std::cmp::Ordering;

use arrow_schema::DataType;
use half::f16;

use super::logical;

/// How the cells of a type sort. A number's width is that of its cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Collation {
    Signed,
    Unsigned,
    Float,
    Bytes,
}

impl Collation {
    /// `None` for a type that has no order.
    pub(crate) fn of(data_type: &DataType) -> Option<Self> {
        use DataType::*;
        Some(match logical(data_type) {
            Int8 | Int16 | Int32 | Int64 | Decimal32(..) | Decimal64(..) | Decimal128(..)
            | Decimal256(..) => Self::Signed,
            Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => Self::Signed,
            Boolean | UInt8 | UInt16 | UInt32 | UInt64 => Self::Unsigned,
            Float16 | Float32 | Float64 => Self::Float,
            Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView
            | FixedSizeBinary(_) => Self::Bytes,
            _ => return None,
        })
    }

    /// NaN and then nulls come last in both directions. -0.0 equals 0.0, and all NaNs are equal.
    #[inline]
    pub(crate) fn compare(self, a: Option<&[u8]>, b: Option<&[u8]>, descending: bool) -> Ordering {
        let (Some(a), Some(b)) = (a, b) else {
            return a.is_none().cmp(&b.is_none());
        };
        let ascending = match self {
            Self::Signed => compare_integers(a, b, true),
            Self::Unsigned => compare_integers(a, b, false),
            Self::Bytes => a.cmp(b),
            Self::Float => {
                let (a, b) = (float(a), float(b));
                match a.partial_cmp(&b) {
                    Some(order) => order,
                    None => return a.is_nan().cmp(&b.is_nan()),
                }
            }
        };
        if descending {
            ascending.reverse()
        } else {
            ascending
        }
    }

    #[inline]
    pub(crate) fn is_float(self) -> bool {
        self == Self::Float
    }

    #[inline]
    pub(crate) fn is_nan(self, cell: &[u8]) -> bool {
        self.is_float() && float(cell).is_nan()
    }
}

/// Flipping the sign bit makes two's complement sort as unsigned.
#[inline]
fn compare_integers(a: &[u8], b: &[u8], signed: bool) -> Ordering {
    if let (Ok(a), Ok(b)) = (a.try_into(), b.try_into()) {
        let flip = u64::from(signed) << 63;
        return (u64::from_le_bytes(a) ^ flip).cmp(&(u64::from_le_bytes(b) ^ flip));
    }
    if let (Ok(a), Ok(b)) = (a.try_into(), b.try_into()) {
        let flip = u32::from(signed) << 31;
        return (u32::from_le_bytes(a) ^ flip).cmp(&(u32::from_le_bytes(b) ^ flip));
    }
    let top = |cell: &[u8]| cell.last().map(|byte| byte ^ (u8::from(signed) << 7));
    top(a)
        .cmp(&top(b))
        .then_with(|| a.iter().rev().cmp(b.iter().rev()))
}

/// A damaged cell reads as NaN.
#[inline]
fn float(cell: &[u8]) -> f64 {
    match *cell {
        [a, b] => f16::from_le_bytes([a, b]).to_f64(),
        [a, b, c, d] => f32::from_le_bytes([a, b, c, d]).into(),
        _ => cell.try_into().map_or(f64::NAN, f64::from_le_bytes),
    }
}
