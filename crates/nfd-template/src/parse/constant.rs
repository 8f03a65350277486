//! Reads Go's string, character and number constants.

use crate::{
    ast::Constant,
    error::{Result, fault},
    number::{parse_float, parse_int},
    text::{self, eat},
};

/// Reads the constant at the front of `rest`, if one starts there.
pub(super) fn read(rest: &mut &str) -> Option<Result<Constant>> {
    if matches!(rest.as_bytes(), [b'0'..=b'9' | b'+' | b'-', ..] | [b'.', b'0'..=b'9', ..]) {
        let text = number_text(rest);
        Some(number(text).ok_or_else(|| fault!("{text} is not a number, or is out of range")))
    } else if eat(rest, "'") {
        let unit = character(rest, '\'');
        let is_closed = unit.is_some() && eat(rest, "'");
        Some(match unit {
            Some(Unit::Char(c)) if is_closed => Ok(Constant::Int(u32::from(c).into())),
            Some(Unit::Byte(byte)) if is_closed => Ok(Constant::Int(byte.into())),
            _ => Err(fault!("malformed character constant")),
        })
    } else {
        Some(string(rest)?.map(Constant::Str))
    }
}

/// Reads the quoted or raw string at the front of `rest`, if one starts there.
pub(super) fn string(rest: &mut &str) -> Option<Result<Vec<u8>>> {
    if eat(rest, "`") {
        let raw = text::take(rest, |c| c != '`').replace('\r', "");
        return Some(if eat(rest, "`") {
            Ok(raw.into())
        } else {
            Err(fault!("unclosed raw string"))
        });
    }
    eat(rest, "\"").then(|| {
        let mut bytes = Vec::new();
        while !eat(rest, "\"") {
            let escaped = rest.starts_with('\\');
            match character(rest, '"') {
                Some(Unit::Char(c)) => bytes.extend(c.encode_utf8(&mut [0; 4]).bytes()),
                Some(Unit::Byte(byte)) => bytes.push(byte),
                None if escaped => {
                    return Err(fault!(
                        r"invalid escape in a string; write \\ or use `backquotes`"
                    ));
                }
                None => return Err(fault!("unclosed string")),
            }
        }
        Ok(bytes)
    })
}

enum Unit {
    Char(char),
    Byte(u8),
}

fn character(rest: &mut &str, quote: char) -> Option<Unit> {
    let escaped = eat(rest, "\\");
    let first = rest.chars().next()?;
    if !(escaped && first.is_digit(8)) {
        *rest = &rest[first.len_utf8()..];
    }
    let mut digits = |count, radix| text::take_digits(rest, count, radix);
    match first {
        _ if !escaped => (first != quote && first != '\n').then_some(Unit::Char(first)),
        _ if first == quote || first == '\\' => Some(Unit::Char(first)),
        '0'..='7' => digits(3, 8)?.try_into().ok().map(Unit::Byte),
        'x' => digits(2, 16)?.try_into().ok().map(Unit::Byte),
        'u' => char::from_u32(digits(4, 16)?).map(Unit::Char),
        'U' => char::from_u32(digits(8, 16)?).map(Unit::Char),
        _ => text::control_named(first).map(Unit::Char),
    }
}

/// Takes everything that could belong to a number, exponents and complex sums included.
fn number_text<'s>(rest: &mut &'s str) -> &'s str {
    text::take(rest, |c| text::is_word(c) || matches!(c, '.' | '+' | '-'))
}

fn number(text: &str) -> Option<Constant> {
    let finite = |text: &str| parse_float(text).filter(|number| number.is_finite());
    if let Some(parts) = text.strip_suffix('i') {
        let is_exponent = |at: usize| parts[..at].ends_with(['e', 'E', 'p', 'P']);
        let mut signs = parts.rmatch_indices(['+', '-']).map(|(at, _)| at);
        return Some(match signs.find(|at| *at > 0 && !is_exponent(*at)) {
            Some(at) => Constant::Complex(finite(&parts[..at])?, finite(&parts[at..])?),
            None => Constant::Complex(0.0, finite(parts)?),
        });
    }
    match parse_int(text) {
        Some(whole) => Some(Constant::Int(whole)),
        None if text.contains(['.', 'e', 'E', 'p', 'P']) => finite(text).map(Constant::Float),
        None => None,
    }
}
