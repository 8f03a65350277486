//! JSON, written as Go's `encoding/json` writes it.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::{
    Function,
    Param::{Any, Str},
    function,
};
use crate::{
    collections::{ListType, MapType},
    context::{Buffer, Context},
    error::{Fault, Result, fault},
    format,
    limits::nested,
    text,
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["toJson"], &[Any], |cx, a| {
        Ok(encode(cx, a[0], Style::Compact)?.unwrap_or("".into()))
    }),
    function(&["toPrettyJson"], &[Any], |cx, a| {
        Ok(encode(cx, a[0], Style::Pretty)?.unwrap_or("".into()))
    }),
    function(&["mustToJson"], &[Any], |cx, a| {
        encode(cx, a[0], Style::Compact)?.ok_or_else(no_json)
    }),
    function(&["mustToPrettyJson"], &[Any], |cx, a| {
        encode(cx, a[0], Style::Pretty)?.ok_or_else(no_json)
    }),
    function(&["toRawJson", "mustToRawJson"], &[Any], |cx, a| {
        encode(cx, a[0], Style::Raw)?.ok_or_else(no_json)
    }),
    function(&["fromJson"], &[Str], |cx, a| {
        serde_json::from_str(&cx.text(a[0])?).map_or(Ok(Value::Nil), |json| decode(cx, json, 0))
    }),
    function(&["mustFromJson"], &[Str], |cx, a| {
        decode(cx, serde_json::from_str(&cx.text(a[0])?).map_err(Fault::new)?, 0)
    }),
];

fn no_json() -> Fault {
    fault!("JSON has no NaN, infinity or complex numbers")
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Compact,
    Pretty,
    /// Compact, and with `<`, `>` and `&` as they are.
    Raw,
}

/// `None` if the value holds something that JSON cannot.
fn encode<'a>(cx: &Context<'a>, value: Value<'a>, style: Style) -> Result<Option<Value<'a>>> {
    let mut encoder = Encoder { cx, out: Buffer::default(), style, possible: true };
    encoder.value(value, 0)?;
    encoder.possible.then(|| cx.string(&*encoder.out)).transpose()
}

struct Encoder<'c, 'a> {
    cx: &'c Context<'a>,
    out: Buffer,
    style: Style,
    possible: bool,
}

impl<'a> Encoder<'_, 'a> {
    fn value(&mut self, value: Value<'a>, depth: usize) -> Result<()> {
        self.cx.step(2)?;
        match value {
            _ if value.is_nil() => self.out.push("null"),
            Value::Bool(truth) => self.out.push(truth.to_string()),
            Value::Int(..) => self.out.push(value.wide().unwrap_or(0).to_string()),
            Value::Float(number) if number.is_finite() => self.out.push(match number.abs() {
                0.0 | 1e-6..1e21 => number.to_string(),
                ..1.0 => format!("{number:e}"),
                _ => format!("{number:e}").replace('e', "e+"),
            }),
            Value::Time(time) => {
                self.string(time.format("2006-01-02T15:04:05.999999999Z07:00").as_bytes())
            }
            Value::Str(_) | Value::Version { .. } => {
                self.string(format::to_string(self.cx, value)?.bytes())
            }
            Value::List(_) => self.collection(value, ["[", "]"], depth),
            Value::Map(_) => self.collection(value, ["{", "}"], depth),
            _ => {
                self.possible = false;
                Ok(())
            }
        }
    }

    fn collection(
        &mut self,
        value: Value<'a>,
        [open, close]: [&str; 2],
        depth: usize,
    ) -> Result<()> {
        self.out.push(open)?;
        for (index, (key, item)) in value.children().enumerate() {
            self.out.push(if index > 0 { "," } else { "" })?;
            self.new_line(depth + 1)?;
            if let Some(key) = key {
                self.string(key)?;
                self.out.push(if self.style == Style::Pretty { ": " } else { ":" })?;
            }
            self.value(item, nested(depth)?)?;
        }
        if value.is_true() {
            self.new_line(depth)?;
        }
        self.out.push(close)
    }

    fn new_line(&mut self, depth: usize) -> Result<()> {
        if self.style == Style::Pretty {
            self.out.push("\n")?;
            self.out.repeat(b"  ", depth)?;
        }
        Ok(())
    }

    fn string(&mut self, bytes: &[u8]) -> Result<()> {
        self.cx.step(bytes.len())?;
        self.out.push("\"")?;
        for (c, encoded) in text::characters(bytes) {
            let letter = text::CONTROLS
                .iter()
                .find(|(letter, control)| Some(*control) == c && !"av".contains(*letter));
            match (c, letter) {
                (None, _) => self.out.push(r"\ufffd"),
                (Some('"' | '\\'), _) => self.out.push([b'\\', encoded[0]]),
                (_, Some((letter, _))) => self.out.push([b'\\', *letter as u8]),
                (Some('<' | '>' | '&'), _) if self.style == Style::Raw => self.out.push(encoded),
                (Some(c @ (..' ' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}')), _) => {
                    self.out.push(format!("\\u{:04x}", u32::from(c)))
                }
                _ => self.out.push(encoded),
            }?;
        }
        self.out.push("\"")
    }
}

/// Reads one level at a time, so that budgets apply as the value grows and numbers are rounded once.
fn decode<'a>(cx: &Context<'a>, json: &RawValue, depth: usize) -> Result<Value<'a>> {
    let json = json.get();
    cx.step(2 + json.len() / 8)?;
    let inner = |json| decode(cx, json, nested(depth)?);
    match json.as_bytes() {
        b"null" => Ok(Value::Nil),
        b"true" | b"false" => Ok((json == "true").into()),
        [b'"', ..] => cx.string(serde_json::from_str::<String>(json).map_err(Fault::new)?),
        [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(Fault::new)?;
            cx.try_list(ListType::Any, items.into_iter().map(inner)).map(Value::List)
        }
        [b'{', ..] => {
            let entries: BTreeMap<String, &RawValue> =
                serde_json::from_str(json).map_err(Fault::new)?;
            cx.map(
                MapType::Dict,
                entries.into_iter().map(|(key, json)| Ok((cx.string(key)?.bytes(), inner(json)?))),
            )
        }
        _ => crate::number::parse_float(json)
            .map(Value::Float)
            .ok_or_else(|| fault!("{json} is out of range")),
    }
}
