//! Cutting, joining and laying out strings. Positions and lengths are in bytes, as in Sprig.

use memchr::memmem;

use super::{Function, Param::*, function, variadic};
use crate::{
    collections::{ListType, MapType},
    context::Context,
    error::{Result, fault},
    format, text,
    value::Value,
};

const ELLIPSIS: &[u8] = b"...";

pub(super) const TO_STRING: Function = function(&[], &[], |cx, a| format::to_string(cx, a[0]));

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["hello"], &[], |_, _| Ok("Hello!".into())),
    Function { names: &["toString"], params: &[Any], ..TO_STRING },
    function(&["toStrings"], &[Any], |cx, a| to_strings(cx, a[0])),
    function(&["contains"], &[Str, Str], |_, a| {
        Ok(memmem::find(a[1].bytes(), a[0].bytes()).is_some().into())
    }),
    function(&["hasPrefix"], &[Str, Str], |_, a| Ok(a[1].bytes().starts_with(a[0].bytes()).into())),
    function(&["hasSuffix"], &[Str, Str], |_, a| Ok(a[1].bytes().ends_with(a[0].bytes()).into())),
    function(&["trim"], &[Str], |cx, a| trim(cx, a[0].bytes(), 1, char::is_whitespace)),
    function(&["trimAll", "trimall"], &[Str, Str], |cx, a| {
        let set = a[0].text();
        trim(cx, a[1].bytes(), 1 + set.len() / 32, |c| set.contains(c))
    }),
    function(&["trimPrefix"], &[Str, Str], |_, a| {
        Ok(a[1].bytes().strip_prefix(a[0].bytes()).map_or(a[1], Value::Str))
    }),
    function(&["trimSuffix"], &[Str, Str], |_, a| {
        Ok(a[1].bytes().strip_suffix(a[0].bytes()).map_or(a[1], Value::Str))
    }),
    function(&["trunc"], &[Int, Str], |_, a| {
        let bytes = a[1].bytes();
        let kept = a[0].number().unsigned_abs().min(bytes.len() as u64) as usize;
        Ok(Value::Str(if a[0].number() < 0 {
            &bytes[bytes.len() - kept..]
        } else {
            &bytes[..kept]
        }))
    }),
    function(&["substr"], &[Int, Int, Str], |_, a| {
        substring(a[0].number(), a[1].number(), a[2].bytes())
    }),
    function(&["abbrev"], &[Int, Str], |cx, a| {
        cx.string(abbreviate(0, a[0].number(), a[1].bytes()))
    }),
    function(&["abbrevboth"], &[Int, Int, Str], |cx, a| {
        cx.string(abbreviate(a[0].number(), a[1].number(), a[2].bytes()))
    }),
    function(&["repeat"], &[Int, Str], |cx, a| {
        cx.build(|out| out.repeat(a[1].bytes(), count(a[0])?))
    }),
    function(&["indent"], &[Int, Str], |cx, a| indent(cx, "", count(a[0])?, a[1].bytes())),
    function(&["nindent"], &[Int, Str], |cx, a| indent(cx, "\n", count(a[0])?, a[1].bytes())),
    function(&["wrap"], &[Int, Str], |cx, a| wrap(cx, a[1].bytes(), a[0].number(), b"\n", false)),
    function(&["wrapWith"], &[Int, Str, Str], |cx, a| {
        let newline = if a[1].is_true() { a[1].bytes() } else { b"\n" };
        wrap(cx, a[2].bytes(), a[0].number(), newline, true)
    }),
    function(&["plural"], &[Str, Str, Int], |_, a| {
        Ok(if a[2].number() == 1 { a[0] } else { a[1] })
    }),
    function(&["replace"], &[Str, Str, Str], |cx, a| {
        // An empty string is found at both ends as well.
        let edge = (!a[0].is_true()).then_some(&b""[..]);
        let pieces =
            edge.into_iter().chain(split(a[2].bytes(), a[0].bytes(), usize::MAX)).chain(edge);
        join(cx, a[1].bytes(), pieces.map(|piece| Ok(Value::Str(piece))))
    }),
    variadic(&["cat"], &[], Any, |cx, a| join(cx, b" ", present(a).map(Ok))),
    variadic(&["quote"], &[], Any, |cx, a| {
        let quote = |value| {
            let bytes = format::to_string(cx, value)?.bytes();
            cx.step(bytes.len())?;
            cx.string(format::quote(bytes, '"', false))
        };
        join(cx, b" ", present(a).map(quote))
    }),
    variadic(&["squote"], &[], Any, |cx, a| {
        join(
            cx,
            b" ",
            present(a).map(|value| join(cx, b"", ["'".into(), value, "'".into()].map(Ok))),
        )
    }),
    function(&["join"], &[Str, Any], |cx, a| {
        join(cx, a[0].bytes(), to_strings(cx, a[1])?.children().map(|(_, item)| Ok(item)))
    }),
    function(&["sortAlpha"], &[Any], |cx, a| {
        let strings = to_strings(cx, if let Value::Nil = a[0] { "<nil>".into() } else { a[0] })?;
        if let Value::List(list) = strings {
            cx.sort(list.iter().map(Value::bytes))?;
            list.sort();
        }
        Ok(strings)
    }),
    function(&["splitList"], &[Str, Str], |cx, a| {
        cx.list(ListType::Strings, split(a[1].bytes(), a[0].bytes(), usize::MAX).map(Value::Str))
            .map(Value::List)
    }),
    function(&["split"], &[Str, Str], |cx, a| {
        numbered(cx, split(a[1].bytes(), a[0].bytes(), usize::MAX))
    }),
    function(&["splitn"], &[Str, Int, Str], |cx, a| {
        numbered(cx, split(a[2].bytes(), a[0].bytes(), limit(a[1])))
    }),
];

/// A limit on a number of results, where a negative one means none.
pub(super) fn limit(value: Value<'_>) -> usize {
    value.number().try_into().unwrap_or(usize::MAX)
}

fn count(value: Value<'_>) -> Result<usize> {
    if value.number() < 0 { Err(fault!("the count is negative")) } else { Ok(limit(value)) }
}

fn present<'a>(values: &[Value<'a>]) -> impl Iterator<Item = Value<'a>> {
    values.iter().copied().filter(|value| !matches!(value, Value::Nil))
}

/// A list of strings is returned as it is, so `sortAlpha` sorts the original, as Sprig's does.
fn to_strings<'a>(cx: &Context<'a>, value: Value<'a>) -> Result<Value<'a>> {
    let items = match value {
        Value::List(list) if list.ty == ListType::Strings => return Ok(value),
        Value::List(list) => cx.gather(list.iter().map(Ok))?,
        single => vec![single],
    };
    cx.try_list(ListType::Strings, present(&items).map(|item| format::to_string(cx, item)))
        .map(Value::List)
}

pub(super) fn join<'a>(
    cx: &Context<'a>,
    separator: &[u8],
    values: impl IntoIterator<Item = Result<Value<'a>>>,
) -> Result<Value<'a>> {
    cx.build(|out| {
        for (index, value) in values.into_iter().enumerate() {
            cx.step(1)?;
            out.push(if index > 0 { separator } else { b"" })?;
            format::write(cx, out, value?)?;
        }
        Ok(())
    })
}

/// At most `limit` pieces, the last of which is the rest. An empty separator splits into characters.
fn split<'a>(bytes: &'a [u8], separator: &'a [u8], limit: usize) -> impl Iterator<Item = &'a [u8]> {
    let finder = memmem::Finder::new(separator);
    let mut rest = Some(bytes);
    (0..limit).rev().map_while(move |pieces_left| {
        let bytes = rest.take()?;
        let end = match separator {
            [] => Some(text::characters(&bytes[..bytes.len().min(4)]).next()?.1.len()),
            _ => finder.find(bytes),
        };
        if pieces_left == 0 {
            return Some(bytes);
        }
        let Some(end) = end else { return Some(bytes) };
        rest = Some(&bytes[end + separator.len()..]);
        Some(&bytes[..end])
    })
}

fn numbered<'a>(cx: &Context<'a>, pieces: impl Iterator<Item = &'a [u8]>) -> Result<Value<'a>> {
    let entry = |(index, piece)| Ok((cx.string(format!("_{index}"))?.bytes(), Value::Str(piece)));
    cx.map(MapType::Strings, pieces.enumerate().map(entry))
}

fn trim<'a>(
    cx: &Context<'a>,
    bytes: &'a [u8],
    steps_each: usize,
    unwanted: impl Fn(char) -> bool,
) -> Result<Value<'a>> {
    cx.step(bytes.len().saturating_mul(steps_each))?;
    let (mut start, mut end, mut at) = (None, 0, 0);
    for (c, encoded) in text::characters(bytes) {
        if !unwanted(c.unwrap_or(char::REPLACEMENT_CHARACTER)) {
            start.get_or_insert(at);
            end = at + encoded.len();
        }
        at += encoded.len();
    }
    Ok(Value::Str(&bytes[start.unwrap_or(0)..end]))
}

fn substring(start: i64, end: i64, bytes: &[u8]) -> Result<Value<'_>> {
    let index = |position: i64| usize::try_from(position).unwrap_or(usize::MAX);
    let range = if start < 0 { 0..index(end) } else { index(start)..index(end).min(bytes.len()) };
    bytes
        .get(range)
        .map(Value::Str)
        .ok_or_else(|| fault!("{start}..{end} is out of range for length {}", bytes.len()))
}

/// Shortens to `width` bytes, ellipses included, keeping the part at `offset` in view.
fn abbreviate(offset: i64, width: i64, bytes: &[u8]) -> Vec<u8> {
    if width < 4 || (offset > 0 && width < 7) || bytes.len() as i64 <= width {
        return bytes.into();
    }
    let room = width as usize - ELLIPSIS.len();
    match offset.clamp(0, (bytes.len() - room) as i64) as usize {
        ..=4 => [&bytes[..room], ELLIPSIS].concat(),
        offset => [ELLIPSIS, &abbreviate(0, room as i64, &bytes[offset..])].concat(),
    }
}

fn indent<'a>(cx: &Context<'a>, lead: &str, width: usize, bytes: &[u8]) -> Result<Value<'a>> {
    cx.build(|out| {
        for (index, line) in bytes.split(|byte| *byte == b'\n').enumerate() {
            cx.step(2)?;
            out.push(if index > 0 { "\n" } else { lead })?;
            out.repeat(b" ", width)?;
            out.push(line)?;
        }
        Ok(())
    })
}

fn wrap<'a>(
    cx: &Context<'a>,
    mut rest: &[u8],
    width: i64,
    newline: &[u8],
    cut_words: bool,
) -> Result<Value<'a>> {
    cx.step(rest.len())?;
    let width = usize::try_from(width.max(1)).unwrap_or(usize::MAX);
    cx.build(|out| {
        while rest.len() > width {
            if let [b' ', after @ ..] = rest {
                rest = after;
                continue;
            }
            let space = memchr::memrchr(b' ', &rest[..=width]);
            let (end, next) =
                match space.or_else(|| if cut_words { None } else { memchr::memchr(b' ', rest) }) {
                    Some(space) => (space, space + 1),
                    None if cut_words => (width, width),
                    None => break,
                };
            out.push(&rest[..end])?;
            out.push(newline)?;
            rest = &rest[next..];
        }
        out.push(rest)
    })
}
