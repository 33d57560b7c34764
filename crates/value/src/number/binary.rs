//! Exact arithmetic on finite binary fractions. Rounding is a separate, explicit step.

use std::cmp::Ordering;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, Sign, UBig};

/// `significand * 2^exponent`. The significand is odd, or else both are zero.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Binary {
    sign: Sign,
    significand: UBig,
    exponent: i64,
}

impl Binary {
    pub fn new(significand: IBig, exponent: i64) -> Self {
        let (sign, significand) = significand.into_parts();
        Self::from_parts(sign, significand, exponent)
    }

    fn from_parts(sign: Sign, significand: UBig, exponent: i64) -> Self {
        match significand.trailing_zeros() {
            Some(zeros) => {
                Self { sign, significand: significand >> zeros, exponent: exponent + zeros as i64 }
            }
            None => Self { sign: Sign::Positive, significand, exponent: 0 },
        }
    }

    /// `value` must be finite.
    pub fn from_f64(value: f64) -> Self {
        let bits = value.to_bits();
        let (biased, fraction) = ((bits >> 52 & 0x7ff) as i64, bits & ((1 << 52) - 1));
        let significand = if biased == 0 { fraction << 1 } else { fraction | 1 << 52 };
        Self::from_parts(Sign::from(value < 0.0), significand.into(), biased - 1075)
    }

    pub fn to_f64(&self) -> f64 {
        let near = self.clone().round(f64::MANTISSA_DIGITS);
        let significand = u64::try_from(&near.significand).unwrap_or(0) as f64;
        // Two steps, because the whole power may be out of range when the product is not.
        let exponent = near.exponent.clamp(-2000, 2000) as i32;
        let size = significand * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        if self.is_negative() { -size } else { size }
    }

    pub fn to_i64(&self) -> Option<i64> {
        if self.is_integer() && self.magnitude() <= 64 { self.truncate().try_into().ok() } else { None }
    }

    pub fn is_negative(&self) -> bool {
        self.sign == Sign::Negative
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    pub fn significant_bits(&self) -> usize {
        self.significand.bit_len()
    }

    /// The position just above the highest set bit.
    pub fn magnitude(&self) -> i64 {
        self.significant_bits() as i64 + self.exponent
    }

    /// The absolute value as `integer * 2^exponent`.
    pub fn parts(&self) -> (&UBig, i64) {
        (&self.significand, self.exponent)
    }

    /// The value in units of `2^exponent`, rounded toward zero.
    fn in_units(&self, exponent: i64) -> IBig {
        let shift = (self.exponent - exponent).unsigned_abs() as usize;
        let size =
            if self.exponent >= exponent { &self.significand << shift } else { &self.significand >> shift };
        IBig::from_parts(self.sign, size)
    }

    pub fn truncate(&self) -> IBig {
        self.in_units(0)
    }

    pub fn floor(&self) -> IBig {
        self.truncate() - IBig::from(self.is_negative() && !self.is_integer())
    }

    pub fn neg(&self) -> Self {
        Self::from_parts(-self.sign, self.significand.clone(), self.exponent)
    }

    pub fn add(&self, other: &Self) -> Self {
        let exponent = self.exponent.min(other.exponent);
        Self::new(self.in_units(exponent) + other.in_units(exponent), exponent)
    }

    pub fn mul(&self, other: &Self) -> Self {
        let product = &self.significand * &other.significand;
        Self::from_parts(self.sign * other.sign, product, self.exponent + other.exponent)
    }

    /// A quotient that rounds to `precision` bits as the exact one would. `other` must not be zero.
    pub fn div(&self, other: &Self, precision: u32) -> Self {
        let shift =
            (precision as usize + 2 + other.significant_bits()).saturating_sub(self.significant_bits());
        let (quotient, remainder) = (&self.significand << shift).div_rem(&other.significand);
        let with_sticky_bit = (quotient << 1) + UBig::from(!remainder.is_zero());
        Self::from_parts(
            self.sign * other.sign,
            with_sticky_bit,
            self.exponent - other.exponent - shift as i64 - 1,
        )
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        let exponent = self.exponent.min(other.exponent);
        self.in_units(exponent).cmp(&other.in_units(exponent))
    }

    /// Rounds half to even.
    pub fn round(self, precision: u32) -> Self {
        let excess = self.significant_bits().saturating_sub(precision as usize);
        if excess == 0 {
            return self;
        }
        let exponent = self.exponent + excess as i64;
        let kept = self.in_units(exponent).unsigned_abs();
        // The lowest bit is always set, so only a single dropped bit can be a tie.
        let up = self.significand.bit(excess - 1) && (excess > 1 || kept.bit(0));
        Self::from_parts(self.sign, kept + UBig::from(up), exponent)
    }
}
