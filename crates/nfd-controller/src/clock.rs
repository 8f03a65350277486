//! Times that outlive the process.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Milliseconds since the epoch. Sums saturate, so no stored time or setting can overflow one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time(i64);

fn millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}

impl Time {
    pub(crate) const MIN: Self = Self(i64::MIN);

    pub(crate) fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(millis(duration)))
    }

    pub(crate) fn rounded_up(self, grain: Duration) -> Self {
        let grain = millis(grain).max(1);
        Self(self.0.saturating_add(self.0.saturating_neg().rem_euclid(grain)))
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Timestamp>().map(Self::from)
    }
}

/// Prints in RFC 3339's form.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Timestamp::from_millisecond(self.0).unwrap_or(Timestamp::MAX).fmt(f)
    }
}

/// Reads the wall clock once, so that a step in it later ends no hold.
#[derive(Clone, Copy)]
pub(crate) struct Clock(Instant, Time);

impl Clock {
    pub(crate) fn new(instant: Instant, wall: Timestamp) -> Self {
        Self(instant, wall.into())
    }

    pub(crate) fn time(self, now: Instant) -> Time {
        self.1.plus(now.saturating_duration_since(self.0))
    }

    pub(crate) fn instant(self, time: Time) -> Option<Instant> {
        let ahead = time.0.saturating_sub(self.1.0).try_into().unwrap_or(0);
        self.0.checked_add(Duration::from_millis(ahead))
    }
}
