//! The verbs for floating-point numbers.

use super::scalar::in_case_of;
use super::spec::Spec;
use crate::number::decimal_digits;

pub(super) const VERBS: &str = "vbeEfFgGxX";
/// No `f64` has a non-zero decimal digit further out than this.
const MAX_DIGITS: usize = 1100;
const FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

pub(super) fn format(number: f64, spec: Spec) -> Option<String> {
    if !VERBS.contains(spec.verb) {
        return None;
    } else if number.is_nan() {
        return Some([spec.sign(false), "NaN"].concat());
    } else if number.is_infinite() {
        return Some(
            [Spec { plus: spec.plus || !spec.space, ..spec }.sign(number < 0.0), "Inf"].concat(),
        );
    }
    let size = number.abs();
    let places = spec.precision.unwrap_or(6);
    let beyond = || "0".repeat(places.saturating_sub(MAX_DIGITS));
    let (mut mantissa, exponent) = match spec.verb {
        'b' => {
            let (bits, exponent) = binary(size);
            (bits.to_string(), format!("p{exponent:+}"))
        }
        'f' | 'F' => (format!("{size:.*}{}", places.min(MAX_DIGITS), beyond()), String::new()),
        'e' | 'E' => {
            let (digits, exponent) = decimal_digits(size, Some(1 + places.min(MAX_DIGITS)));
            scientific(&(digits + &beyond()), exponent)
        }
        'x' | 'X' => hexadecimal(size, spec.precision),
        _ => general(size, spec.precision),
    };
    if spec.alternate && spec.verb != 'b' {
        keep_point(&mut mantissa, if "vgGx".contains(spec.verb) { places } else { 0 });
    }
    let sign = spec.sign(number.is_sign_negative());
    let zeros = "0".repeat(spec.zero_filled(sign).saturating_sub(mantissa.len() + exponent.len()));
    Some(in_case_of(spec.verb, [sign, &zeros, &mantissa, &exponent].concat()))
}

fn with_point(digits: &str, whole: usize) -> String {
    let (whole, fraction) = digits.split_at(whole);
    [whole, if fraction.is_empty() { "" } else { "." }, fraction].concat()
}

fn scientific(digits: &str, exponent: i32) -> (String, String) {
    (with_point(digits, 1), format!("e{exponent:+03}"))
}

/// `%g`: no trailing zeros, and an exponent only for large and small numbers.
fn general(size: f64, precision: Option<usize>) -> (String, String) {
    let count = precision.map(|count| count.clamp(1, MAX_DIGITS));
    let (mut digits, exponent) = decimal_digits(size, count);
    digits.truncate(digits.trim_end_matches('0').len().max(1));
    if exponent < -4 || exponent >= count.unwrap_or(6) as i32 {
        return scientific(&digits, exponent);
    }
    let whole = exponent.max(0) as usize + 1;
    let leading = "0".repeat((-exponent).max(0) as usize);
    (with_point(&format!("{leading}{digits:0<whole$}"), whole), String::new())
}

/// The `#` flag: always a point, and zeros up to a count of significant digits.
fn keep_point(mantissa: &mut String, significant: usize) {
    let present = if mantissa == "0" {
        1
    } else {
        mantissa.trim_start_matches(['0', '.']).replace('.', "").len()
    };
    if !mantissa.contains('.') {
        mantissa.push('.');
    }
    *mantissa += &"0".repeat(significant.saturating_sub(present));
}

/// The integer and the power of two whose product is `size`.
fn binary(size: f64) -> (u64, i32) {
    let fraction = size.to_bits() & ((1 << FRACTION_BITS) - 1);
    match (size.to_bits() >> FRACTION_BITS) as i32 {
        0 => (fraction, -1074),
        biased => (fraction | 1 << FRACTION_BITS, biased - 1075),
    }
}

fn hexadecimal(size: f64, precision: Option<usize>) -> (String, String) {
    const PLACES: usize = FRACTION_BITS as usize / 4;
    let (mut bits, mut exponent) = binary(size);
    if bits == 0 {
        exponent = 0;
    } else {
        let shift = FRACTION_BITS - bits.ilog2();
        bits <<= shift;
        exponent += (FRACTION_BITS - shift) as i32;
    }
    if let Some(places @ ..PLACES) = precision {
        let unit = (1u64 << (4 * (PLACES - places))) as f64;
        bits = ((bits as f64 / unit).round_ties_even() * unit) as u64;
        if bits >> FRACTION_BITS > 1 {
            (bits, exponent) = (bits / 2, exponent + 1);
        }
    }
    let mut digits = format!("{bits:014x}");
    digits.truncate(digits.trim_end_matches('0').len().max(1));
    digits += &"0".repeat((1 + precision.unwrap_or(0)).saturating_sub(digits.len()));
    (format!("0x{}", with_point(&digits, 1)), format!("p{exponent:+03}"))
}
