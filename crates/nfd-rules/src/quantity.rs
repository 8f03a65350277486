//! Kubernetes quantities, as whole numbers.

/// Reads `8`, `1.5Gi`, `500m` or `1e3`, in units of 10 to the minus `decimals`, rounded away from
/// zero. Gives `None` for anything else, and for a value beyond 128 bits.
pub fn parse_quantity(text: &str, decimals: u8) -> Option<i128> {
    if text.is_empty() {
        return None;
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let (binary_power, decimal_power) = powers(suffix)?;

    let fraction = fraction.trim_end_matches('0');
    let mut digits = whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
    let mantissa = digits.try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
    let mantissa = mantissa.checked_mul(1 << binary_power)?;
    let power =
        i64::from(decimal_power) + i64::from(decimals) - i64::try_from(fraction.len()).ok()?;
    let scale = u32::try_from(power.abs()).ok().and_then(|power| 10u128.checked_pow(power));
    let units = match scale {
        _ if mantissa == 0 => 0,
        _ if power >= 0 => mantissa.checked_mul(scale?)?,
        Some(scale) => mantissa.div_ceil(scale),
        None => 1,
    };
    let units = i128::try_from(units).ok()?;
    Some(if text.starts_with('-') { -units } else { units })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()))
}

/// The powers of two and of ten that a suffix stands for.
fn powers(suffix: &str) -> Option<(u32, i32)> {
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    let binary =
        (1..).zip(BINARY).find(|(_, name)| *name == suffix).map(|(step, _)| (10 * step, 0));
    let decimal =
        (-3..).zip(DECIMAL).find(|(_, name)| *name == suffix).map(|(step, _)| (0, 3 * step));
    binary.or(decimal).or_else(|| Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)))
}
