//! What an unquoted scalar means to Kubernetes, which follows YAML 1.1.

use crate::Kind;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    /// Kubernetes passes through JSON, where `1e3` and `2.0` become whole numbers.
    pub(crate) fn whole_if_possible(self) -> Self {
        match self {
            Self::Float(float) if float.fract() == 0.0 && float.abs() < i64::MAX as f64 => {
                Self::Signed(float as i64)
            }
            other => other,
        }
    }

    pub(crate) fn prints_as(self, text: &str) -> bool {
        match self {
            Self::Signed(number) => number.to_string() == text,
            Self::Unsigned(number) => number.to_string() == text,
            Self::Float(number) => number.to_string() == text,
        }
    }
}

pub(crate) fn kind_of(text: &str) -> Kind {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Kind::Null,
        _ if boolean(text).is_some() => Kind::Bool,
        _ if number(text).is_some() => Kind::Number,
        _ => Kind::String,
    }
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
            Some(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(false)
        }
        _ => None,
    }
}

pub(crate) fn number(text: &str) -> Option<Number> {
    if !matches!(text.as_bytes().first()?, b'0'..=b'9' | b'+' | b'-' | b'.') {
        return None;
    }
    match text {
        ".nan" | ".NaN" | ".NAN" => return Some(Number::Float(f64::NAN)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Number::Float(f64::NEG_INFINITY)),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => {
            return Some(Number::Float(f64::INFINITY));
        }
        _ => {}
    }
    let digits = text.replace('_', "");
    integer(&digits)
        .or_else(|| digits.parse().ok().filter(|float: &f64| float.is_finite()).map(Number::Float))
}

fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if text.starts_with('-') {
        0_i64.checked_sub_unsigned(magnitude).map(Number::Signed)
    } else {
        Some(i64::try_from(magnitude).map_or(Number::Unsigned(magnitude), Number::Signed))
    }
}
