//! The named character classes.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Scripts whose full name has four letters. Any other such name is an ISO code, which Go refuses.
const FOUR_LETTER_SCRIPTS: [&str; 9] =
    ["ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto"];

/// The characters from `low` to `high`, less the surrogates, which no text holds.
pub(super) fn range(low: u32, high: u32) -> ClassUnicode {
    let low = char::from_u32(low).unwrap_or('\u{e000}');
    let high = char::from_u32(high).unwrap_or('\u{d7ff}');
    ClassUnicode::new((low <= high).then(|| ClassUnicodeRange::new(low, high)))
}

/// `\d`, `\s` or `\w`, by its letter.
pub(super) fn perl(letter: char) -> Option<ClassUnicode> {
    match letter {
        'd' => posix("digit"),
        'w' => posix("word"),
        's' => lookup(r"[\t\n\f\r ]"),
        _ => None,
    }
}

/// `[:name:]`.
pub(super) fn posix(name: &str) -> Option<ClassUnicode> {
    let names =
        "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
    names.split(' ').find(|known| *known == name).and_then(|_| lookup(&format!("[[:{name}:]]")))
}

/// `\p{name}`: a general category or a script.
pub(super) fn unicode(name: &str) -> Option<ClassUnicode> {
    let name = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    if !name.bytes().all(|b| b.is_ascii_alphabetic()) || name.starts_with("is") {
        return None;
    }
    if matches!(&*name, "cs" | "surrogate") {
        return Some(ClassUnicode::empty());
    }
    let is_code = name.len() == 4 && !FOUR_LETTER_SCRIPTS.contains(&&*name);
    match lookup(&format!(r"\p{{gc={name}}}")) {
        None if !is_code => lookup(&format!(r"\p{{sc={name}}}")),
        category => category,
    }
}

/// The class that a pattern in the `regex` crate's own syntax stands for.
pub(crate) fn lookup(pattern: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(pattern).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => {
            let only = str::from_utf8(&only.0).ok()?.chars().next()?.into();
            Some(range(only, only))
        }
        _ => None,
    }
}
