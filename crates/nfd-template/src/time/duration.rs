//! Durations such as `1h30m`, as nanoseconds.

use crate::text::{self, eat};

pub(crate) const SECOND: i64 = 1_000_000_000;

pub(crate) fn parse_duration(mut rest: &str) -> Option<i64> {
    let negative = text::eat_sign(&mut rest);
    let mut total = 0i128;
    let mut done = rest == "0";
    while !done {
        let whole = text::take(&mut rest, |c| c.is_ascii_digit());
        let fraction =
            if eat(&mut rest, ".") { text::take(&mut rest, |c| c.is_ascii_digit()) } else { "" };
        let unit = match text::take(&mut rest, |c| c != '.' && !c.is_ascii_digit()) {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let scaled = [whole, fraction].concat().parse::<i128>().ok()?.checked_mul(unit.into())?;
        total = total.checked_add(scaled / 10i128.pow(fraction.len() as u32))?;
        done = rest.is_empty();
    }
    if negative { -total } else { total }.try_into().ok()
}

pub(crate) fn format_duration(nanoseconds: i64) -> String {
    const MINUTE: u64 = 60 * SECOND.unsigned_abs();
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let larger = match size / MINUTE {
        0 => String::new(),
        minutes @ ..60 => format!("{minutes}m"),
        minutes => format!("{}h{}m", minutes / 60, minutes % 60),
    };
    let (scale, unit) = match size {
        1..1000 => (1.0, "ns"),
        1000..1_000_000 => (1e3, "µs"),
        1_000_000..1_000_000_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    // Eleven digits at most, which a float prints exactly.
    format!("{sign}{larger}{}{unit}", (size % MINUTE) as f64 / scale)
}
