//! Letter case, and the words of identifiers.

use super::{Function, Param::Str, function};
use crate::{
    context::Context,
    error::Result,
    text::{self, Category, lower, upper},
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["upper"], &[Str], |cx, a| recase(cx, a[0], |_, c| upper(c))),
    function(&["lower"], &[Str], |cx, a| recase(cx, a[0], |_, c| lower(c))),
    function(&["title"], &[Str], |cx, a| {
        let separates = |c: char| if c.is_ascii() { !text::is_word(c) } else { c.is_whitespace() };
        recase(cx, a[0], |before, c| if separates(before) { upper(c) } else { c })
    }),
    function(&["untitle"], &[Str], |cx, a| {
        recase(cx, a[0], |before, c| if before.is_whitespace() { lower(c) } else { c })
    }),
    function(&["swapcase"], &[Str], |cx, a| {
        recase(cx, a[0], |_, c| if lower(c) == c { upper(c) } else { lower(c) })
    }),
    function(&["camelcase"], &[Str], |cx, a| cx.string(pascal_case(&cx.text(a[0])?))),
    function(&["snakecase"], &[Str], |cx, a| cx.string(lower_words(&cx.text(a[0])?, '_'))),
    function(&["kebabcase"], &[Str], |cx, a| cx.string(lower_words(&cx.text(a[0])?, '-'))),
    function(&["nospace"], &[Str], |cx, a| match latin1(cx, a[0])? {
        text if text.contains(char::is_whitespace) => {
            cx.string(text.replace(char::is_whitespace, ""))
        }
        _ => Ok(a[0]),
    }),
    function(&["initials"], &[Str], |cx, a| {
        cx.string(
            latin1(cx, a[0])?
                .split_whitespace()
                .filter_map(|word| word.chars().next())
                .collect::<String>(),
        )
    }),
];

/// Sprig's `nospace` and `initials` take each byte for a character.
fn latin1<'a>(cx: &Context<'a>, value: Value<'a>) -> Result<String> {
    cx.step(value.bytes().len())?;
    Ok(value.bytes().iter().copied().map(char::from).collect())
}

/// Maps each character, given the one before it or a space.
fn recase<'a>(
    cx: &Context<'a>,
    value: Value<'a>,
    map: impl Fn(char, char) -> char,
) -> Result<Value<'a>> {
    let text = cx.text(value)?;
    let before = " ".chars().chain(text.chars());
    cx.string(before.zip(text.chars()).map(|(before, c)| map(before, c)).collect::<String>())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// Drops one connector between each two words and capitalises them: `GPU_count` is `GpuCount`.
fn pascal_case(mut rest: &str) -> String {
    let mut out = String::from(text::take(&mut rest, is_connector));
    if rest.is_empty() {
        // Sprig repeats the last character of a string that has no word.
        out.extend(out.chars().next_back());
    }
    while let Some(first) = rest.chars().next() {
        let shouted = text::take(&mut rest, |c| Category::Upper.has(c));
        let tail = text::take(&mut rest, |c| !is_connector(c));
        out.push(upper(first));
        out.extend(shouted.chars().map(lower).chain(tail.chars()).skip(1));
        out += text::take(&mut rest, is_connector);
        if !rest.is_empty() {
            out.pop();
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Connector,
    Punctuation,
    Capital,
    Small,
    Number,
    Other,
}

impl Kind {
    fn of(c: char) -> Self {
        let is_ideograph = matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}');
        match c {
            _ if is_connector(c) => Self::Connector,
            _ if Category::Punctuation.has(c) => Self::Punctuation,
            _ if Category::Upper.has(c) => Self::Capital,
            _ if Category::Letter.has(c) && !is_ideograph => Self::Small,
            _ if c.is_numeric() => Self::Number,
            _ => Self::Other,
        }
    }

    fn separates(self) -> bool {
        matches!(self, Self::Connector | Self::Punctuation)
    }
}

fn kind_at(text: &str) -> Option<Kind> {
    text.chars().next().map(Kind::of)
}

/// Takes a run of characters of one kind. In `HTTPServer` the last capital goes with the small letters.
fn take_word<'t>(rest: &mut &'t str, kind: Kind) -> &'t str {
    let all = *rest;
    let run = text::take(rest, |c| {
        Kind::of(c) == kind || (kind == Kind::Punctuation && Category::Punctuation.has(c))
    });
    if kind == Kind::Capital && kind_at(rest) == Some(Kind::Small) {
        match run.char_indices().next_back() {
            Some((last @ 1.., _)) => *rest = &all[last..],
            _ => _ = text::take(rest, |c| Kind::of(c) == Kind::Small),
        }
    }
    &all[..all.len() - rest.len()]
}

/// A number stays with the word before it (`http2`), unless small letters follow it (`http_2xx`).
fn lower_words(mut rest: &str, connector: char) -> String {
    let mut out = String::new();
    let (mut separated, mut after_number) = (true, false);
    while let Some(kind) = kind_at(rest) {
        let word = take_word(&mut rest, kind);
        let continues = match kind {
            Kind::Small => after_number,
            Kind::Number => after_number || kind_at(rest) != Some(Kind::Small),
            _ => false,
        };
        if !(separated || continues || kind.separates()) {
            out.push(connector);
        }
        out.extend(word.chars().map(|c| match kind {
            Kind::Connector => connector,
            Kind::Capital => lower(c),
            _ => c,
        }));
        separated = kind.separates();
        after_number = kind == Kind::Number || continues;
    }
    out
}
