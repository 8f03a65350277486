//! Characters as Go sees them: in bytes that need not be UTF-8, and with one-to-one case mapping.

use std::{borrow::Cow, sync::LazyLock};

use regex_syntax::hir::ClassUnicode;

use crate::regexp::class;

/// Each character with its bytes. A byte that is not UTF-8 is a character of its own, `None`.
pub(crate) fn characters(bytes: &[u8]) -> impl Iterator<Item = (Option<char>, &[u8])> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid();
        let good =
            valid.char_indices().map(|(at, c)| (Some(c), &valid.as_bytes()[at..at + c.len_utf8()]));
        good.chain(chunk.invalid().chunks(1).map(|byte| (None, byte)))
    })
}

/// Replaces each byte that is not UTF-8, where the standard library replaces each run.
pub(crate) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => {
            characters(bytes).map(|(c, _)| c.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
        }
    }
}

pub(crate) fn upper(c: char) -> char {
    let mut mapped = c.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(c) } else { c }
}

pub(crate) fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

/// The Unicode general categories that Go's string functions ask about.
#[derive(Clone, Copy)]
pub(crate) enum Category {
    Letter,
    Upper,
    Digit,
    Punctuation,
    Printable,
}

impl Category {
    pub fn has(self, c: char) -> bool {
        static TABLES: LazyLock<[Option<ClassUnicode>; 5]> = LazyLock::new(|| {
            [r"\pL", r"\p{Lu}", r"\p{Nd}", r"\pP", r"[\pL\pM\pN\pP\pS]"].map(class::lookup)
        });
        if !c.is_ascii() {
            let ranges = TABLES[self as usize].as_ref().map_or(&[][..], ClassUnicode::ranges);
            let next = ranges.get(ranges.partition_point(|range| range.end() < c));
            return next.is_some_and(|range| range.start() <= c);
        }
        match self {
            Self::Letter => c.is_ascii_alphabetic(),
            Self::Upper => c.is_ascii_uppercase(),
            Self::Digit => c.is_ascii_digit(),
            Self::Punctuation => c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c),
            Self::Printable => !c.is_ascii_control(),
        }
    }
}

/// Whether a character may be part of an identifier.
pub(crate) fn is_word(c: char) -> bool {
    c == '_' || Category::Letter.has(c) || Category::Digit.has(c)
}

/// Removes `prefix` from the front of `text`, if it is there.
pub(crate) fn eat(text: &mut &str, prefix: &str) -> bool {
    text.strip_prefix(prefix).map(|rest| *text = rest).is_some()
}

/// Removes and returns the characters at the front of `text` that are `wanted`.
pub(crate) fn take<'t>(text: &mut &'t str, wanted: impl Fn(char) -> bool) -> &'t str {
    let taken;
    (taken, *text) = text.split_at(text.find(|c| !wanted(c)).unwrap_or(text.len()));
    taken
}

/// Removes a sign from the front of `text`, and says whether it was a minus.
pub(crate) fn eat_sign(text: &mut &str) -> bool {
    !eat(text, "+") && eat(text, "-")
}

/// Removes a number of exactly `count` digits from the front of `text`.
pub(crate) fn take_digits(text: &mut &str, count: usize, radix: u32) -> Option<u32> {
    if text.starts_with('+') {
        return None;
    }
    let (digits, rest) = text.split_at_checked(count)?;
    let number = u32::from_str_radix(digits, radix).ok()?;
    *text = rest;
    Some(number)
}

/// The control characters that have a letter for an escape.
pub(crate) const CONTROLS: [(char, char); 7] = [
    ('a', '\x07'),
    ('b', '\x08'),
    ('t', '\t'),
    ('n', '\n'),
    ('v', '\x0b'),
    ('f', '\x0c'),
    ('r', '\r'),
];

pub(crate) fn control_named(letter: char) -> Option<char> {
    CONTROLS.iter().find(|(name, _)| *name == letter).map(|(_, control)| *control)
}
