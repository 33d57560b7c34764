//! Logarithms and powers whose last bit matches the peers' on x86-64.
//!
//! The platform's own routines round differently, which would show as a change in a plan. So the
//! methods, and the order of their operations, are fixed here.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// Splits a finite, non-zero value into a fraction in `[0.5, 1)` and a power of two.
fn split(value: f64) -> (f64, i64) {
    if value.is_subnormal() {
        let (fraction, exponent) = split(value * 2f64.powi(64));
        return (fraction, exponent - 64);
    }
    let bits = value.to_bits();
    (f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52), (bits >> 52 & 0x7ff) as i64 - 1022)
}

fn scale(value: f64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-2000, 2000) as i32;
    value * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2)
}

/// Reduces to `1 + f` near one, then uses the classic minimax series in `f / (2 + f)`.
pub(super) fn ln(value: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
    const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
    const ODD: [f64; 4] =
        [0.666_666_666_666_673_5, 0.285_714_287_436_623_9, 0.181_835_721_616_180_5, 0.147_981_986_051_165_86];
    const EVEN: [f64; 3] = [0.399_999_999_994_094_2, 0.222_221_984_321_497_84, 0.153_138_376_992_093_73];
    if value <= 0.0 || !value.is_finite() {
        return value.ln();
    }
    let (f, twos) = match split(value) {
        (fraction, twos) if fraction < FRAC_1_SQRT_2 => (fraction * 2.0 - 1.0, twos as f64 - 1.0),
        (fraction, twos) => (fraction - 1.0, twos as f64),
    };
    let s = f / (2.0 + f);
    let (square, fourth) = (s * s, (s * s) * (s * s));
    let horner = |terms: &[f64]| terms.iter().rev().fold(0.0, |sum, term| term + fourth * sum);
    let series = square * horner(&ODD) + fourth * horner(&EVEN);
    let half_square = 0.5 * f * f;
    twos * LN_2_HIGH - ((half_square - (s * (half_square + series) + twos * LN_2_LOW)) - f)
}

/// A Taylor series on a sixteenth of the reduced argument, squared four times.
fn exp(value: f64) -> f64 {
    const LN_2_HIGH: f64 = 0.693_147_180_559_663;
    const LN_2_LOW: f64 = 2.823_529_056_303_157_7e-13;
    const FACTORIALS: [f64; 8] = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let twos = (value * LOG2_E).round_ties_even();
    let x = twos.mul_add(-LN_2_LOW, twos.mul_add(-LN_2_HIGH, value)) / 16.0;
    let less_one = x * FACTORIALS.iter().fold(0.0, |sum: f64, factorial| sum.mul_add(x, factorial.recip()));
    let less_one = (0..3).fold(less_one, |less_one, _| less_one * (less_one + 2.0));
    scale(less_one.mul_add(less_one + 2.0, 1.0), twos as i64)
}

/// The fraction of the power goes through `exp` and `ln`, and its whole part through repeated squaring.
pub(super) fn pow(base: f64, power: f64) -> f64 {
    if base == 0.0
        || !base.is_finite()
        || power.abs() >= 2f64.powi(63)
        || (base < 0.0 && power.fract() != 0.0)
    {
        return base.powf(power);
    }
    if power.abs() == 0.5 {
        return if power < 0.0 { base.sqrt().recip() } else { base.sqrt() };
    }
    let (whole, fraction) = match (power.abs() as u64, power.abs().fract()) {
        (whole, fraction) if fraction > 0.5 => (whole + 1, fraction - 1.0),
        parts => parts,
    };
    let (mut product, mut twos) = (if fraction == 0.0 { 1.0 } else { exp(fraction * ln(base)) }, 0i64);
    let (mut square, mut square_twos) = split(base);
    for bit in 0..u64::BITS - whole.leading_zeros() {
        if whole >> bit & 1 == 1 {
            (product, twos) = (product * square, twos.saturating_add(square_twos));
        }
        let (next, carry) = split(square * square);
        (square, square_twos) = (next, square_twos.saturating_mul(2).saturating_add(carry));
    }
    if power < 0.0 { scale(product.recip(), twos.saturating_neg()) } else { scale(product, twos) }
}
