//! Durations as Go writes them.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text;

pub(crate) const SERDE_NAME: &str = "nfd_yaml::Duration";

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000_000;
const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// A span of time such as `90s`, `1h30m` or `-1.5ms`. In a file, a bare number is nanoseconds.
///
/// ```
/// let interval: nfd_yaml::Duration = "90s".parse()?;
/// assert_eq!(interval.to_string(), "1m30s");
/// assert_eq!(interval.to_std().as_secs(), 90);
/// # Ok::<(), nfd_yaml::DurationError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duration(i64);

impl Duration {
    /// No time.
    pub const ZERO: Self = Self(0);

    /// This many seconds, or the nearest duration that exists (about 292 years).
    pub const fn from_secs(seconds: i64) -> Self {
        Self(seconds.saturating_mul(SECOND as i64))
    }

    /// This many nanoseconds.
    pub const fn from_nanos(nanoseconds: i64) -> Self {
        Self(nanoseconds)
    }

    /// The length in nanoseconds.
    pub const fn as_nanos(self) -> i64 {
        self.0
    }

    /// The standard duration, which is zero for a negative one.
    pub fn to_std(self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.0.max(0).unsigned_abs())
    }

    /// The standard duration, unless this is zero or negative, which settings use for "never".
    pub fn positive(self) -> Option<std::time::Duration> {
        (self.0 > 0).then(|| self.to_std())
    }
}

#[cfg(feature = "schemars")]
impl schemars::JsonSchema for Duration {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({
            "type": ["string", "integer"],
            "pattern": r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$",
        })
    }
}

/// Why text is not a [`Duration`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DurationError {
    /// It is not numbers with units.
    #[error("expected a duration such as 90s or 1h30m (units: ns, us, ms, s, m, h), found {0:?}")]
    Malformed(String),
    /// It does not fit 64 bits of nanoseconds.
    #[error("expected a duration of at most 292 years, found {0:?}")]
    TooLong(String),
}

impl FromStr for Duration {
    type Err = DurationError;

    fn from_str(text: &str) -> Result<Self, DurationError> {
        let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
        if rest == "0" {
            return Ok(Self::ZERO);
        }
        let mut total = 0_i128;
        loop {
            let (part, after) =
                first_part(rest).ok_or_else(|| DurationError::Malformed(text::shorten(text)))?;
            total = total.saturating_add(part);
            rest = after;
            if rest.is_empty() {
                let signed = if text.starts_with('-') { -total } else { total };
                return signed
                    .try_into()
                    .map(Self)
                    .map_err(|_| DurationError::TooLong(text::shorten(text)));
            }
        }
    }
}

/// The nanoseconds of a leading number and unit, and what follows them.
fn first_part(text: &str) -> Option<(i128, &str)> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (number, rest) = text.split_at(text.find(|c| !numeric(c))?);
    let (unit, rest) = rest.split_at(rest.find(numeric).unwrap_or(rest.len()));
    let unit = i128::from(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return None,
    });
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let value = |digit: u8| i128::from(digit - b'0');
    let whole =
        whole.bytes().fold(0_i128, |sum, d| sum.saturating_mul(10).saturating_add(value(d)));
    let fraction = fraction.bytes().rev().fold(0, |sum, d| (sum + value(d) * unit) / 10);
    Some((whole.saturating_mul(unit).saturating_add(fraction), rest))
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nanos = self.0.unsigned_abs();
        if self.0 < 0 {
            f.write_str("-")?;
        }
        if nanos >= HOUR {
            write!(f, "{}h", nanos / HOUR)?;
        }
        if nanos >= MINUTE {
            write!(f, "{}m", nanos % HOUR / MINUTE)?;
        }
        let (unit, name) = match nanos {
            1..MICROSECOND => (1, "ns"),
            MICROSECOND..MILLISECOND => (MICROSECOND, "\u{b5}s"),
            MILLISECOND..SECOND => (MILLISECOND, "ms"),
            _ => (SECOND, "s"),
        };
        let fraction = format!(".{:0width$}", nanos % unit, width = unit.ilog10() as usize);
        let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
        write!(f, "{}{fraction}{name}", nanos % MINUTE / unit)
    }
}

impl fmt::Debug for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(SERDE_NAME, DurationVisitor)
    }
}

struct DurationVisitor;

impl<'de> Visitor<'de> for DurationVisitor {
    type Value = Duration;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as 90s or 1h30m")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Duration, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, nanos: i64) -> Result<Duration, E> {
        Ok(Duration(nanos))
    }

    fn visit_u64<E: de::Error>(self, nanos: u64) -> Result<Duration, E> {
        let too_long = |_| E::custom(DurationError::TooLong(nanos.to_string()));
        nanos.try_into().map(Duration).map_err(too_long)
    }

    fn visit_f64<E: de::Error>(self, nanos: f64) -> Result<Duration, E> {
        if nanos.abs() < i64::MAX as f64 {
            Ok(Duration(nanos as i64))
        } else {
            Err(E::invalid_value(Unexpected::Float(nanos), &self))
        }
    }
}
