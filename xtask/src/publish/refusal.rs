//! What to make of a `cargo publish` that failed.

use std::time::{Duration, SystemTime};

/// How often the public registry takes a new crate, for a refusal that names no time.
const USUAL_WAIT: Duration = Duration::from_secs(600);
/// The time that it names is cut to whole seconds.
const MARGIN: Duration = Duration::from_secs(1);

#[derive(Debug, PartialEq)]
pub enum Refusal {
    /// The registry has this version already.
    Exists,
    /// It takes no more for this long.
    TooSoon(Duration),
    Other,
}

impl Refusal {
    /// Reads cargo's error, which is the only place where it tells the registry's answer.
    pub fn of(printed: &str, now: SystemTime) -> Self {
        let error = printed.rsplit_once("error: ").map_or(printed, |(_, last)| last);
        if error.contains("status 429") {
            let wait = |time: SystemTime| time.duration_since(now).unwrap_or_default() + MARGIN;
            Self::TooSoon(named_time(error).map_or(USUAL_WAIT, wait))
        } else if error.contains("already exists on") || error.contains("is already uploaded") {
            Self::Exists
        } else {
            Self::Other
        }
    }
}

fn named_time(error: &str) -> Option<SystemTime> {
    let (_, rest) = error.split_once("try again after ")?;
    httpdate::parse_http_date(rest.split_inclusive("GMT").next()?).ok()
}

#[test]
fn a_refusal_says_how_long_to_wait() -> anyhow::Result<()> {
    let now = httpdate::parse_http_date("Thu, 01 Jan 2026 10:00:00 GMT")?;
    let seconds = |count| Refusal::TooSoon(Duration::from_secs(count));
    for (error, expected) in [
        ("(status 429): try again after Thu, 01 Jan 2026 10:04:00 GMT and see", seconds(241)),
        ("(status 429): try again after Thu, 01 Jan 2026 09:00:00 GMT", seconds(1)),
        ("(status 429): try again after lunch", seconds(600)),
        ("crate a@1.0.0 already exists on registry `r`", Refusal::Exists),
        ("(status 400): crate version `1.0.0` is already uploaded", Refusal::Exists),
        ("(status 403): this crate exists but you are not an owner", Refusal::Other),
    ] {
        let printed = format!("warning: status 429, retrying\nerror: {error}");
        assert_eq!(Refusal::of(&printed, now), expected, "{error}");
    }
    Ok(())
}
