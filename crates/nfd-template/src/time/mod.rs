//! Go's times, layouts and durations.

mod layout;
mod parse;

use jiff::{SignedDuration, Span, Timestamp, civil::DateTime};
pub(crate) use layout::{MONTHS, WEEKDAYS};
pub(crate) use parse::parse;

use crate::error::{Fault, Result, fault};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

/// What a clock shows in a zone with a fixed offset.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Time<'a> {
    pub local: DateTime,
    /// Seconds east of UTC.
    pub offset: i32,
    /// The zone's abbreviation, or empty.
    pub zone: &'a str,
}

impl<'a> Time<'a> {
    pub const ZERO: Self =
        Self { local: DateTime::constant(1, 1, 1, 0, 0, 0, 0), offset: 0, zone: "UTC" };

    /// The time at an instant, which is counted from 1970 in UTC.
    pub fn at(instant: SignedDuration, offset: i32, zone: &'a str) -> Result<Self> {
        let local =
            EPOCH.checked_add(instant.saturating_add(SignedDuration::from_secs(offset.into())));
        Ok(Self { local: local.map_err(out_of_range)?, offset, zone })
    }

    pub fn instant(self) -> SignedDuration {
        self.local.duration_since(EPOCH) - SignedDuration::from_secs(self.offset.into())
    }

    /// Days that the new month lacks run over into the next, so 31 January plus a month is in March.
    pub fn add_date(self, years: i64, months: i64, days: i64) -> Result<Self> {
        let moved = || {
            let months = Span::new().try_months(years.saturating_mul(12).saturating_add(months))?;
            let days =
                Span::new().try_days(days.saturating_add(i64::from(self.local.day()) - 1))?;
            self.local.first_of_month().checked_add(months)?.checked_add(days)
        };
        Ok(Self { local: moved().map_err(out_of_range)?, ..self })
    }
}

fn out_of_range(_: jiff::Error) -> Fault {
    fault!("the date is outside the years -9999 to 9999")
}

/// A named zone's offset and abbreviation, from the system's time zone database.
pub(crate) fn zone_at(name: &str, instant: SignedDuration) -> Option<(i32, String)> {
    let zone = jiff::tz::db().get(name).ok().filter(|zone| zone.iana_name() == Some(name))?;
    let info = zone.to_offset_info(Timestamp::from_duration(instant).ok()?);
    Some((info.offset().seconds(), info.abbreviation().into()))
}
