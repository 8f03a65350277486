//! The verbs for strings and integers, before padding. `None` means that the verb does not apply.

use super::spec::Spec;
use crate::{
    text::{self, Category},
    value::{IntType, Value},
};

pub(super) fn string(bytes: &[u8], spec: Spec) -> Option<Vec<u8>> {
    let limit = spec.precision.unwrap_or(usize::MAX);
    let cut = &bytes[..text::characters(bytes).take(limit).map(|(_, bytes)| bytes.len()).sum()];
    let can_be_raw = |c: char| c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{feff}');
    Some(match spec.verb {
        's' | 'v' if !spec.go_syntax => cut.into(),
        'q' if spec.alternate && text::characters(cut).all(|(c, _)| c.is_some_and(can_be_raw)) => {
            [b"`", cut, b"`"].concat()
        }
        'q' | 'v' => quote(cut, '"', spec.plus).into(),
        'x' | 'X' => {
            let mut text = String::new();
            for (index, byte) in bytes.iter().take(limit).enumerate() {
                text += if spec.space && index > 0 { " " } else { "" };
                text += if spec.alternate && (spec.space || index == 0) { "0x" } else { "" };
                text += &format!("{byte:02x}");
            }
            in_case_of(spec.verb, text).into()
        }
        _ => return None,
    })
}

/// A Go constant between two `mark`s.
pub(crate) fn quote(bytes: &[u8], mark: char, ascii_only: bool) -> String {
    let mut text = String::from(mark);
    for (c, bytes) in text::characters(bytes) {
        match c {
            Some(c) if c == mark || c == '\\' => text.extend(['\\', c]),
            Some(c) if Category::Printable.has(c) && (c.is_ascii() || !ascii_only) => text.push(c),
            Some(c @ '\u{10000}'..) => text += &format!("\\U{:08x}", u32::from(c)),
            Some(c @ '\u{80}'..) => text += &format!("\\u{:04x}", u32::from(c)),
            _ => match text::CONTROLS.iter().find(|(_, control)| Some(*control) == c) {
                Some((letter, _)) => text.extend(['\\', *letter]),
                None => text += &format!("\\x{:02x}", bytes[0]),
            },
        }
    }
    text.push(mark);
    text
}

pub(super) fn character(code: i64, spec: Spec) -> String {
    let text = to_char(code).unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
    if spec.verb == 'q' { quote(text.as_bytes(), '\'', spec.plus) } else { text }
}

fn to_char(code: i64) -> Option<char> {
    char::from_u32(code.try_into().ok()?)
}

pub(super) fn integer(value: Value<'_>, spec: Spec) -> Option<String> {
    let number = value.wide()?;
    let size = number.unsigned_abs() as u64;
    let unsigned = matches!(value, Value::Int(_, IntType::Uint8 | IntType::Uint64));
    let marked = |mark| if spec.alternate { mark } else { "" };
    let (prefix, digits) = match spec.verb {
        'v' if spec.go_syntax && unsigned => ("0x", format!("{size:x}")),
        'v' | 'd' => ("", size.to_string()),
        'b' => (marked("0b"), format!("{size:b}")),
        'o' => ("", format!("{size:o}")),
        'O' => ("0o", format!("{size:o}")),
        'x' | 'X' => (marked("0x"), format!("{size:x}")),
        'U' => return Some(code_point(value.number(), spec)),
        _ => return None,
    };
    if size == 0 && spec.precision == Some(0) {
        return Some(String::new());
    }
    let sign = spec.sign(number < 0);
    let mut zeros = spec.precision.unwrap_or(spec.zero_filled(sign)).saturating_sub(digits.len());
    if spec.alternate && matches!(spec.verb, 'o' | 'O') && size != 0 {
        zeros = zeros.max(1);
    }
    Some(in_case_of(spec.verb, [sign, prefix, &"0".repeat(zeros), &digits].concat()))
}

fn code_point(code: i64, spec: Spec) -> String {
    let digits = format!("{code:04X}");
    let zeros = "0".repeat(spec.precision.unwrap_or(0).saturating_sub(digits.len()));
    match to_char(code).filter(|c| spec.alternate && Category::Printable.has(*c)) {
        Some(c) => format!("U+{zeros}{digits} '{c}'"),
        None => format!("U+{zeros}{digits}"),
    }
}

/// `%X`, `%E` and `%G` print what their lower-case twins do, in upper case.
pub(super) fn in_case_of(verb: char, mut text: String) -> String {
    if matches!(verb, 'X' | 'E' | 'G') {
        text.make_ascii_uppercase();
    }
    text
}
