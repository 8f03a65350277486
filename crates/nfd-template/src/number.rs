//! Numbers as Go spells them.

use crate::text::{eat, eat_sign};

/// An integer with an optional sign, base prefix and `_` separators. A leading zero means octal.
pub(crate) fn parse_int(mut text: &str) -> Option<i128> {
    let negative = eat_sign(&mut text);
    let text = without_separators(text)?;
    let (radix, digits) = match text.as_bytes() {
        [b'0', b'x', ..] => (16, &text[2..]),
        [b'0', b'o', ..] => (8, &text[2..]),
        [b'0', b'b', ..] => (2, &text[2..]),
        [b'0', ..] => (8, &text[..]),
        _ => (10, &text[..]),
    };
    if digits.starts_with('+') {
        return None;
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    if negative { Some(-size).filter(|number| *number >= i64::MIN.into()) } else { Some(size) }
}

/// A decimal or hexadecimal floating-point number, `inf` or `nan`. Overflow is an error.
pub(crate) fn parse_float(text: &str) -> Option<f64> {
    let text = without_separators(text)?;
    let mut unsigned = &text[..];
    let negative = eat_sign(&mut unsigned);
    let number = if eat(&mut unsigned, "0x") {
        parse_hex_float(unsigned)? * if negative { -1.0 } else { 1.0 }
    } else {
        text.parse().ok()?
    };
    (number.is_finite() || unsigned.starts_with("inf") || text == "nan").then_some(number)
}

fn parse_hex_float(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if digits.starts_with('+') {
        return None;
    }
    let size = u128::from_str_radix(&digits, 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?)
        - 4 * i32::from(u16::try_from(fraction.len()).ok()?);
    // In two halves, since the whole power of two may be out of range when the result is not.
    Some(size as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

/// The text in lower case, less each `_`, which must stand between digits or after a base prefix.
fn without_separators(text: &str) -> Option<String> {
    let text = text.to_ascii_lowercase();
    let unsigned = text.trim_start_matches(['+', '-']).as_bytes();
    let radix = if unsigned.starts_with(b"0x") { 16 } else { 10 };
    let is_digit = |at: usize| unsigned.get(at).is_some_and(|b| char::from(*b).is_digit(radix));
    let has_prefix = matches!(unsigned, [b'0', b'x' | b'o' | b'b', ..]);
    let in_place =
        |at: usize| at > 0 && (is_digit(at - 1) || (at == 2 && has_prefix)) && is_digit(at + 1);
    memchr::memchr_iter(b'_', unsigned).all(in_place).then(|| text.replace('_', ""))
}

/// The decimal digits of a finite number's magnitude, and the power of ten of the first one.
/// Without a count, they are the fewest that read back as the same number.
pub(crate) fn decimal_digits(number: f64, count: Option<usize>) -> (String, i32) {
    let text = match count {
        Some(count) => format!("{:.*e}", count - 1, number.abs()),
        None => format!("{:e}", number.abs()),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, ""));
    (mantissa.replace('.', ""), exponent.parse().unwrap_or(0))
}
