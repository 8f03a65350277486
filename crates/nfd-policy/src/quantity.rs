//! Kubernetes resource quantities.

/// A quantity's value as a Node stores it: in thousandths, rounded up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// Reads `8`, `1.5Gi`, `500m` or `1e3`. Gives `None` for anything else, and for a value beyond
    /// all use (about 10³⁵).
    pub fn parse(text: &str) -> Option<Self> {
        nfd_rules::parse_quantity(text, 3).map(Self)
    }

    /// The value.
    pub fn thousandths(self) -> i128 {
        self.0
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
