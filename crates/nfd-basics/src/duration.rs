//! Durations as Go writes them, such as `1h30m` or `-1.5ms`, to and from nanoseconds.

const MICROSECOND: i64 = 1_000;
const MILLISECOND: i64 = 1_000_000;
/// In nanoseconds.
pub const SECOND: i64 = 1_000_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;

/// Why text is no duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// It is not numbers with units.
    Malformed,
    /// It does not fit 64 bits of nanoseconds.
    TooLong,
}

/// The nanoseconds that a text stands for.
pub fn parse(text: &str) -> Result<i64, Fault> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0_i128;
    loop {
        let (part, after) = first_part(rest).ok_or(Fault::Malformed)?;
        total = total.saturating_add(part);
        rest = after;
        if rest.is_empty() {
            let signed = if text.starts_with('-') { -total } else { total };
            return signed.try_into().map_err(|_| Fault::TooLong);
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

/// The text of so many nanoseconds.
pub fn format(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let (minutes, rest) = ((nanoseconds / MINUTE).abs(), (nanoseconds % MINUTE).abs());
    let larger = match minutes {
        0 => String::new(),
        1..60 => format!("{minutes}m"),
        _ => format!("{}h{}m", minutes / 60, minutes % 60),
    };
    let (unit, name) = match nanoseconds.saturating_abs() {
        1..MICROSECOND => (1, "ns"),
        MICROSECOND..MILLISECOND => (MICROSECOND, "\u{b5}s"),
        MILLISECOND..SECOND => (MILLISECOND, "ms"),
        _ => (SECOND, "s"),
    };
    let fraction = format!(".{:0width$}", rest % unit, width = unit.ilog10() as usize);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{sign}{larger}{}{fraction}{name}", rest / unit)
}
