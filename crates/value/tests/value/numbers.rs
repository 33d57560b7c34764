use std::collections::HashSet;

use trueform_value::{Notation, Number};

fn number(text: &str) -> Number {
    Number::parse(text).unwrap()
}

#[test]
fn text_round_trips_in_plain_decimal() {
    let cases = [
        ("007", "7"),
        ("1.50", "1.5"),
        (".5e1", "5"),
        ("1e-7", "0.0000001"),
        ("1p3", "8"),
        ("-0", "-0"),
        ("inf", "+Inf"),
    ];
    for (text, printed) in cases {
        assert_eq!(number(text).to_string(), printed);
    }
    assert_eq!(number("1e100").to_string(), format!("1{}", "0".repeat(100)));
}

#[test]
fn malformed_and_absurd_text_is_refused() {
    for text in [
        "",
        ".",
        "+-1",
        " 1",
        "1_0",
        "0x1",
        "1e",
        "NaN",
        "1e999999999",
        "1e-999999999",
        "1e99999999999999999999",
    ] {
        assert_eq!(Number::parse(text), None, "{text}");
    }
}

#[test]
fn precision_follows_the_operands() {
    let third = |one: Number, three: Number| one.checked_div(&three).unwrap().to_string();
    assert_eq!(third(number("1"), number("3")), format!("0.{}5", "3".repeat(154)));
    assert_eq!(third(1.into(), 3.into()), "0.33333333333333333334");
    assert_eq!(Number::from_f64(2f64.powi(64)).unwrap().to_string(), "18446744073709550000");
}

#[test]
fn a_float_equals_the_decimal_that_it_prints_as() {
    let float = Number::from_f64(0.1).unwrap();
    assert_eq!(HashSet::from([float, number("0.1"), number("-0"), 0.into()]).len(), 2);
}

#[test]
fn operations_without_an_answer_give_none() {
    let (zero, infinity) = (Number::from(0), Number::infinity(false));
    assert_eq!(zero.checked_div(&zero), None);
    assert_eq!(zero.checked_mul(&infinity), None);
    assert_eq!(infinity.checked_sub(&infinity), None);
    assert_eq!(Number::from(1).checked_div(&zero), Some(infinity));
}

#[test]
fn repeated_squaring_overflows_to_infinity() {
    let last = (0..64).fold(number("3"), |value, _| value.checked_mul(&value).unwrap());
    assert!(last.is_infinite());
}

#[test]
fn arithmetic_at_float_precision_matches_the_hardware() {
    let mut rng = fastrand::Rng::with_seed(1);
    let exact = |value| Number::from_f64(value).unwrap();
    for _ in 0..2000 {
        let [a, b] = [(); 2].map(|()| (rng.f64() - 0.5) * 2f64.powi(rng.i32(-80..80)));
        assert_eq!(exact(a).checked_add(&exact(b)).unwrap().to_f64(), a + b);
        assert_eq!(exact(a).checked_mul(&exact(b)).unwrap().to_f64(), a * b);
        assert_eq!(exact(a).checked_div(&exact(b)).unwrap().to_f64(), a / b);
        assert_eq!(exact(a).cmp(&exact(b)), a.total_cmp(&b));
        assert_eq!(exact(a).to_string().parse(), Ok(a));
        assert_eq!(exact(a).format(Notation::Fixed, Some(3)), format!("{a:.3}"));
    }
}
