//! Durations as Go writes them.

use std::fmt;
use std::str::FromStr;

use nfd_basics::duration::{self, Fault, SECOND};
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::text;

pub(crate) const SERDE_NAME: &str = "nfd_yaml::Duration";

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
        Self(seconds.saturating_mul(SECOND))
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
        duration::parse(text).map(Self).map_err(|fault| match fault {
            Fault::Malformed => DurationError::Malformed(text::shorten(text)),
            Fault::TooLong => DurationError::TooLong(text::shorten(text)),
        })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&duration::format(self.0))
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
