//! Numbers to and from text.

use std::fmt;

use dashu_int::ops::BitTest;
use dashu_int::{IBig, UBig};

use super::{Binary, Form, INTEGER_PRECISION, MAX_MAGNITUDE, Number, TEXT_PRECISION};

/// The layouts of `printf`'s `%f`, `%e` and `%g`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    Fixed,
    Scientific,
    General,
}

/// More digits than any number in range needs.
const MAX_DIGITS: usize = 2 * MAX_MAGNITUDE as usize;

impl Number {
    /// Reads a decimal with an optional sign and exponent (`e` for tens, `p` for twos), or `Inf`.
    /// `None` for anything else, and for magnitudes beyond about `1e±315000`.
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, text) = split_sign(text);
        if matches!(text, "Inf" | "inf") {
            return Some(Self::infinity(negative));
        }
        let size = match text.parse::<i64>() {
            Ok(small) if text.starts_with(|c: char| c.is_ascii_digit()) => {
                Self { form: Form::Small(small), precision: TEXT_PRECISION }
            }
            _ => parse_unsigned(text)?,
        };
        Some(if negative { -&size } else { size })
    }

    /// Reads a whole number in a base from 2 to 62. Above base 36, capitals follow the small letters.
    pub fn parse_integer(text: &str, base: u32) -> Option<Self> {
        let (negative, text) = split_sign(text);
        if text.is_empty() || text.len() > MAX_MAGNITUDE as usize / 8 {
            return None;
        }
        let size = text.chars().try_fold(IBig::ZERO, |size, c| {
            let digit = c.to_digit(36)? + if base > 36 && c.is_ascii_uppercase() { 26 } else { 0 };
            (digit < base).then(|| size * base + digit)
        })?;
        Some(Self::from_integer(if negative { -size } else { size }))
    }

    /// The digits of a whole number's absolute value. `None` for a fraction, or a base outside 2 to 36.
    pub fn integer_digits(&self, base: u8) -> Option<String> {
        let value = self.finite().filter(|value| value.is_integer() && (2..=36).contains(&base))?;
        Some(value.truncate().into_parts().1.in_radix(base.into()).to_string())
    }

    /// As `printf` writes it. Without `precision`, uses the fewest digits that identify the number.
    pub fn format(&self, notation: Notation, precision: Option<usize>) -> String {
        let Some(value) = self.finite() else {
            return if self.is_sign_negative() { "-Inf" } else { "+Inf" }.into();
        };
        let (integer, exponent) = value.parts();
        let mut decimal = Decimal::exact(integer, exponent);
        match (precision.map(|digits| digits as i64), notation) {
            (None, _) => decimal.shorten(&value, self.precision),
            (Some(places), Notation::Fixed) => decimal.round(decimal.point + places),
            (Some(places), Notation::Scientific) => decimal.round(places + 1),
            (Some(digits), Notation::General) => decimal.round(digits.max(1)),
        }
        let mut text = String::from(if self.is_sign_negative() { "-" } else { "" });
        match notation {
            Notation::Fixed => decimal.write_fixed(&mut text, precision),
            Notation::Scientific => decimal.write_scientific(&mut text, precision),
            Notation::General => {
                let limit = precision.map_or(6, |digits| digits.max(1) as i64);
                if decimal.digits.is_empty() || (-4..limit).contains(&(decimal.point - 1)) {
                    decimal.write_fixed(&mut text, None);
                } else {
                    decimal.write_scientific(&mut text, None);
                }
            }
        }
        text
    }
}

/// Plain decimal, never with an exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Small(small) if self.precision >= INTEGER_PRECISION => small.fmt(f),
            _ => f.pad(&self.format(Notation::Fixed, None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn parse_unsigned(text: &str) -> Option<Number> {
    let (mantissa, exponent) = text.split_once(['e', 'E', 'p', 'P']).unwrap_or((text, "0"));
    let exponent = exponent.parse::<i64>().ok()?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if digits.len() > MAX_DIGITS || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let integer = digits.parse::<IBig>().ok()?;
    if integer.is_zero() {
        return Some(Number::zero(false, TEXT_PRECISION));
    }
    if exponent.unsigned_abs() > MAX_MAGNITUDE as u64 {
        return None;
    }
    let twos = exponent - fraction.len() as i64;
    let fives = if text.contains(['p', 'P']) { twos - exponent } else { twos };
    let scale = Binary::new(IBig::from(5).pow(fives.unsigned_abs() as usize), 0);
    let unscaled = Binary::new(integer, twos);
    let exact = if fives < 0 { unscaled.div(&scale, TEXT_PRECISION) } else { unscaled.mul(&scale) };
    Some(Number::rounded(exact, TEXT_PRECISION)).filter(|number| !number.is_infinite() && !number.is_zero())
}

/// `0.digits * 10^point`, without trailing zeros. Zero has no digits.
struct Decimal {
    digits: Vec<u8>,
    point: i64,
}

impl Decimal {
    fn exact(integer: &UBig, exponent: i64) -> Self {
        let shift = exponent.unsigned_abs() as usize;
        let scaled = if exponent < 0 { integer * UBig::from(5u8).pow(shift) } else { integer << shift };
        let digits = scaled.to_string().into_bytes();
        let mut decimal = Self { point: digits.len() as i64 + exponent.min(0), digits };
        decimal.cut(usize::MAX, false);
        decimal
    }

    fn digit(&self, index: i64) -> u8 {
        usize::try_from(index).ok().and_then(|index| self.digits.get(index)).copied().unwrap_or(b'0')
    }

    /// Keeps `count` digits, and adds one in the last place if `up`.
    fn cut(&mut self, count: usize, up: bool) {
        self.digits.truncate(count);
        let vanishing = if up { b'9' } else { b'0' };
        while self.digits.pop_if(|digit| *digit == vanishing).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(up),
            None if up => (self.digits, self.point) = (vec![b'1'], self.point + 1),
            None => self.point = 0,
        }
    }

    /// Rounds half to even.
    fn round(&mut self, count: i64) {
        let is_tie = self.digit(count) == b'5' && count + 1 == self.digits.len() as i64;
        let up = if is_tie { self.digit(count - 1) % 2 == 1 } else { self.digit(count) >= b'5' };
        self.cut(count.max(0) as usize, up);
    }

    /// Stops at the first digit where the result can stay within half a last bit of `value`.
    fn shorten(&mut self, value: &Binary, precision: u32) {
        if self.digits.is_empty() {
            return;
        }
        let (integer, exponent) = value.parts();
        let shift = (precision as usize + 1).saturating_sub(integer.bit_len());
        let (halves, exponent) = (integer << shift, exponent - shift as i64);
        let ends_count = !halves.bit(1);
        let low = Self::exact(&(&halves - UBig::ONE), exponent);
        let high = Self::exact(&(&halves + UBig::ONE), exponent);
        for count in 1..=self.digits.len() {
            let [below, here, above] = [&low, &*self, &high].map(|decimal| decimal.digit(count as i64 - 1));
            let may_drop = below != here || (ends_count && count == low.digits.len());
            let may_raise = above != here && (ends_count || here + 1 < above || count < high.digits.len());
            if may_drop && may_raise {
                return self.round(count as i64);
            } else if may_drop || may_raise {
                return self.cut(count, may_raise);
            }
        }
    }

    /// Writes the digits from `from` on as a fraction: `places` of them, or else all.
    fn write_fraction(&self, text: &mut String, from: i64, places: Option<usize>) {
        let end = places.map_or(self.digits.len() as i64, |places| from + places as i64);
        if end > from {
            text.push('.');
            text.extend((from..end).map(|index| char::from(self.digit(index))));
        }
    }

    fn write_fixed(&self, text: &mut String, places: Option<usize>) {
        text.extend((self.point.min(1) - 1..self.point).map(|index| char::from(self.digit(index))));
        self.write_fraction(text, self.point, places);
    }

    fn write_scientific(&self, text: &mut String, places: Option<usize>) {
        text.push(self.digit(0).into());
        self.write_fraction(text, 1, places);
        let exponent = if self.digits.is_empty() { 0 } else { self.point - 1 };
        text.push_str(&format!("e{exponent:+03}"));
    }
}
