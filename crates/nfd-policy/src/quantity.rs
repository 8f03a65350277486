//! Kubernetes resource quantities.

/// A quantity's value as a Node stores it: in thousandths, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// Reads `8`, `1.5Gi`, `500m` or `1e3`. Gives `None` for anything else, and for a value beyond
    /// all use (about 10³⁵).
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (whole, rest) = split_digits(unsigned);
        let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
        let (binary_power, decimal_power) = powers(suffix).filter(|_| !text.is_empty())?;

        let fraction = fraction.trim_end_matches('0');
        let mut digits =
            whole.bytes().chain(fraction.bytes()).map(|digit| u128::from(digit - b'0'));
        let mantissa =
            digits.try_fold(0u128, |sum, digit| sum.checked_mul(10)?.checked_add(digit))?;
        let mantissa = mantissa.checked_mul(1 << binary_power)?;
        let power = i64::from(decimal_power) + 3 - i64::try_from(fraction.len()).ok()?;
        let scale = u32::try_from(power.abs()).ok().and_then(|power| 10u128.checked_pow(power));
        let thousandths = match scale {
            _ if mantissa == 0 => 0,
            _ if power >= 0 => mantissa.checked_mul(scale?)?,
            Some(scale) => mantissa.div_ceil(scale),
            None => 1,
        };
        let thousandths = i128::try_from(thousandths).ok()?;
        Some(Self(if text.starts_with('-') { -thousandths } else { thousandths }))
    }

    pub(crate) fn is_negative(self) -> bool {
        self.0 < 0
    }

    pub(crate) fn is_whole(self) -> bool {
        self.0 % 1000 == 0
    }

    /// The API server counts thousandths in 64 bits when it checks for a whole number, and cuts
    /// other values off at 64 bits.
    pub(crate) fn is_storable(self, must_be_whole: bool) -> bool {
        i64::try_from(if must_be_whole { self.0 } else { self.0 / 1000 }).is_ok()
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_in_thousandths() {
        for (text, expected) in [
            ("8", Some(8_000)),
            ("+008.50", Some(8_500)),
            ("-1", Some(-1_000)),
            ("1.5Ki", Some(1_536_000)),
            ("3k", Some(3_000_000)),
            ("1E3", Some(1_000_000)),
            ("1E", Some(10i128.pow(21))),
            ("500m", Some(500)),
            ("1n", Some(1)),
            ("1e-999999", Some(1)),
            ("m", Some(0)),
            ("1e999999", None),
            ("", None),
            ("1 Gi", None),
            ("2GB", None),
            ("1K", None),
            ("1e", None),
        ] {
            assert_eq!(Quantity::parse(text), expected.map(Quantity), "{text}");
        }
    }
}
