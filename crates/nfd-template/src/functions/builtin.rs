//! Go's own functions apart from the comparisons, and Sprig's for defaults and reflection.

use super::{Body, Function, Param::*, function, url, variadic};
use crate::{
    collections::{ListType, MapType},
    context::Context,
    error::{Fault, Result, fault},
    format,
    text::{self, Category},
    value::{IntType, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function { names: &["and"], params: &[Any], rest: Some(Any), body: Body::FirstThatIs(false) },
    Function { names: &["or"], params: &[Any], rest: Some(Any), body: Body::FirstThatIs(true) },
    function(&["not", "empty"], &[Any], |_, a| Ok((!a[0].is_true()).into())),
    function(&["len"], &[Any], |_, a| {
        let length = a[0].len().ok_or_else(|| fault!("a {} has no length", a[0].type_name()))?;
        Ok(Value::int(length as i64))
    }),
    variadic(&["index"], &[Any], Any, |cx, a| match a[0] {
        Value::Nil => Err(fault!("cannot index nil")),
        first => a[1..].iter().try_fold(first, |item, key| index(cx, item, *key)),
    }),
    variadic(&["call"], &[Any], Any, |_, a| {
        Err(fault!("a {} is not a function", a[0].type_name()))
    }),
    variadic(&["print"], &[], Any, |cx, a| print(cx, a.iter().copied())),
    variadic(&["println"], &[], Any, |cx, a| {
        cx.build(|out| {
            for (index, value) in a.iter().enumerate() {
                out.push(if index > 0 { " " } else { "" })?;
                format::write(cx, out, *value)?;
            }
            out.push("\n")
        })
    }),
    variadic(&["printf"], &[Str], Any, |cx, a| {
        cx.build(|out| format::printf(cx, out, &a[0].text(), &a[1..]))
    }),
    variadic(&["html"], &[], Any, |cx, a| escape(cx, a, html)),
    variadic(&["js"], &[], Any, |cx, a| escape(cx, a, javascript)),
    variadic(&["urlquery"], &[], Any, |cx, a| {
        escape(cx, a, |bytes| url::escape(bytes, " ").replace(' ', "+").into())
    }),
    variadic(&["default"], &[Any], Any, |_, a| {
        Ok(*a.get(1).filter(|given| given.is_true()).unwrap_or(&a[0]))
    }),
    variadic(&["coalesce"], &[], Any, |_, a| {
        Ok(*a.iter().find(|value| value.is_true()).unwrap_or(&Value::Nil))
    }),
    variadic(&["all"], &[], Any, |_, a| Ok(a.iter().all(|value| value.is_true()).into())),
    variadic(&["any"], &[], Any, |_, a| Ok(a.iter().any(|value| value.is_true()).into())),
    function(&["ternary"], &[Any, Any, Bool], |_, a| Ok(if a[2].is_true() { a[0] } else { a[1] })),
    function(&["fail"], &[Str], |_, a| Err(Fault::new(a[0].text().escape_debug()))),
    function(&["typeOf"], &[Any], |_, a| Ok(a[0].type_name().into())),
    function(&["kindOf"], &[Any], |_, a| Ok(a[0].kind().into())),
    function(&["typeIs"], &[Str, Any], |_, a| Ok((a[0].text() == a[1].type_name()).into())),
    function(&["kindIs"], &[Str, Any], |_, a| Ok((a[0].text() == a[1].kind()).into())),
    function(&["typeIsLike"], &[Str, Any], |_, a| {
        let name = a[1].type_name();
        Ok([name, name.trim_start_matches('*')].contains(&&*a[0].text()).into())
    }),
];

fn index<'a>(cx: &Context<'a>, item: Value<'a>, key: Value<'a>) -> Result<Value<'a>> {
    let position = usize::try_from(key.number()).unwrap_or(usize::MAX);
    let found = match (item, key) {
        (Value::List(list), Value::Int(..)) => list.get(position),
        (Value::Str(bytes), Value::Int(..)) => {
            bytes.get(position).map(|byte| Value::Int((*byte).into(), IntType::Uint8))
        }
        (Value::Map(map), Value::Str(key)) => {
            return map.get(key).map_or_else(|| absent(cx, map.ty), Ok);
        }
        _ => {
            return Err(
                fault!("cannot index a {} with a {}", item.type_name(), key.type_name()).of_form()
            );
        }
    };
    found.ok_or_else(|| {
        fault!("{} is out of range for length {}", key.number(), item.len().unwrap_or(0))
    })
}

/// Unlike a field, `index` gives the zero value for a missing key.
fn absent<'a>(cx: &Context<'a>, map: MapType) -> Result<Value<'a>> {
    match map {
        MapType::Dict => Ok(Value::Nil),
        MapType::Strings | MapType::Element => Ok("".into()),
        MapType::Domain => Ok(Value::List(cx.list(ListType::Elements, [])?.nil_if_empty())),
        MapType::Root => cx.map(MapType::Domain, []),
    }
}

/// Puts a space between two values only if neither is a string.
fn print<'a>(cx: &Context<'a>, values: impl Iterator<Item = Value<'a>>) -> Result<Value<'a>> {
    cx.build(|out| {
        let mut after_other = false;
        for value in values {
            let is_other = !matches!(value, Value::Str(_));
            out.push(if after_other && is_other { " " } else { "" })?;
            format::write(cx, out, value)?;
            after_other = is_other;
        }
        Ok(())
    })
}

fn escape<'a>(
    cx: &Context<'a>,
    values: &[Value<'a>],
    escape: fn(&[u8]) -> Vec<u8>,
) -> Result<Value<'a>> {
    let plain = print(cx, values.iter().copied().map(format::printable))?.bytes();
    cx.step(plain.len())?;
    cx.string(escape(plain))
}

fn html(bytes: &[u8]) -> Vec<u8> {
    let pieces = bytes.chunks(1).flat_map(|byte| match byte {
        b"<" => &b"&lt;"[..],
        b">" => b"&gt;",
        b"&" => b"&amp;",
        b"\"" => b"&#34;",
        b"'" => b"&#39;",
        b"\0" => "\u{fffd}".as_bytes(),
        _ => byte,
    });
    pieces.copied().collect()
}

fn javascript(bytes: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    for (c, bytes) in text::characters(bytes) {
        match c {
            Some('\\' | '\'' | '"') => out.extend([b'\\', bytes[0]]),
            Some(c) if "<>&=".contains(c) || !(c == '\x7f' || Category::Printable.has(c)) => {
                out.extend(format!("\\u{:04X}", u32::from(c)).bytes());
            }
            _ => out.extend(bytes),
        }
    }
    out
}
