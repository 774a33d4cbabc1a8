//! A sum of floats with no rounding until it is read, so that taking a term out undoes exactly
//! what putting it in did, and the order of terms does not matter.

use smallvec::SmallVec;

const LIMB_BITS: usize = 32;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;
/// Every finite float is a whole multiple of two to this power.
const UNIT_EXPONENT: i32 = -1074;

/// The finite terms are one long integer, of which only the limbs that were touched are kept.
/// Limbs are much wider than their spacing, so adding needs no carry.
#[derive(Clone, Default)]
pub(super) struct FloatSum {
    limbs: SmallVec<[i128; 3]>,
    first_limb: usize,
    nans: i64,
    positive_infinities: i64,
    negative_infinities: i64,
}

impl FloatSum {
    pub fn add(&mut self, term: f64, times: i64) {
        if term.is_nan() {
            self.nans += times;
        } else if term == f64::INFINITY {
            self.positive_infinities += times;
        } else if term == f64::NEG_INFINITY {
            self.negative_infinities += times;
        } else if term != 0.0 {
            let bits = term.abs().to_bits();
            let fraction = bits & ((1 << FRACTION_BITS) - 1);
            let (mantissa, shift) = match (bits >> FRACTION_BITS) as usize {
                0 => (fraction, 0),
                exponent => (fraction | (1 << FRACTION_BITS), exponent - 1),
            };
            let times = i128::from(if term < 0.0 { -times } else { times });
            let shifted = i128::from(mantissa) << (shift % LIMB_BITS);
            let at = self.reach(shift / LIMB_BITS);
            self.limbs[at] += i128::from(shifted as u32) * times;
            self.limbs[at + 1] += (shifted >> LIMB_BITS) * times;
        }
    }

    /// Makes room for a limb and the one above it, and returns its place.
    fn reach(&mut self, limb: usize) -> usize {
        if self.limbs.is_empty() {
            self.first_limb = limb;
        }
        while limb < self.first_limb {
            self.limbs.insert(0, 0);
            self.first_limb -= 1;
        }
        let at = limb - self.first_limb;
        if self.limbs.len() < at + 2 {
            self.limbs.resize(at + 2, 0);
        }
        at
    }

    /// The float nearest to the true sum.
    pub fn value(&self) -> f64 {
        match (
            self.nans,
            self.positive_infinities,
            self.negative_infinities,
        ) {
            (0, 0, 0) => (self.magnitude(1))
                .or_else(|| self.magnitude(-1).map(|magnitude| -magnitude))
                .expect("the sum or its negation is not negative"),
            (0, _, 0) => f64::INFINITY,
            (0, 0, _) => f64::NEG_INFINITY,
            _ => f64::NAN,
        }
    }

    /// The sum times `sign`, unless that is negative.
    fn magnitude(&self, sign: i128) -> Option<f64> {
        let mut digits = SmallVec::<[u32; 16]>::new();
        let mut carry = 0;
        for limb in self.limbs.iter().chain(&[0; 128 / LIMB_BITS]) {
            carry += sign * limb;
            digits.push(carry as u32);
            carry >>= LIMB_BITS;
        }
        if carry < 0 {
            return None;
        }
        let len = digits
            .iter()
            .rposition(|&digit| digit != 0)
            .map_or(0, |top| top + 1);
        let (low, high) = digits[..len].split_at(len.saturating_sub(128 / LIMB_BITS));
        let top = high
            .iter()
            .rfold(0, |top, &digit| (top << LIMB_BITS) | u128::from(digit));
        // The low digits matter only in that they break a tie.
        let top = top | u128::from(low.iter().any(|&digit| digit != 0));
        let exponent = ((self.first_limb + low.len()) * LIMB_BITS) as i32 + UNIT_EXPONENT;
        // In two steps, since the whole power may be out of range when the result is not.
        Some(top as f64 * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2))
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + f64::MAX_EXP - 1) as u64) << FRACTION_BITS)
}
