//! Prints values as Go's `fmt` does.

mod float;
mod printf;
mod scalar;
mod spec;

pub(crate) use printf::printf;
pub(crate) use scalar::quote;

use self::spec::Spec;
use crate::{
    context::{Buffer, Context},
    error::{Result, fault},
    limits::nested,
    text, time,
    value::{IntType, Value},
};

/// Writes a value as `%v` does.
pub(crate) fn write<'a>(cx: &Context<'a>, out: &mut Buffer, value: Value<'a>) -> Result<()> {
    match value {
        Value::Str(bytes) => out.push(bytes),
        _ => Printer { cx, out }.value(value, Spec::plain(), 0),
    }
}

/// A value as `%v` prints it.
pub(crate) fn to_string<'a>(cx: &Context<'a>, value: Value<'a>) -> Result<Value<'a>> {
    if let Value::Str(_) = value { Ok(value) } else { cx.build(|out| write(cx, out, value)) }
}

/// What an action prints for a value.
pub(crate) fn printable(value: Value<'_>) -> Value<'_> {
    if let Value::Nil = value { "<no value>".into() } else { value }
}

/// The result of a value's `String` method, if its type has one.
pub(crate) fn display(value: Value<'_>) -> Option<String> {
    match value {
        Value::Int(nanoseconds, IntType::Duration) => {
            Some(nfd_basics::duration::format(nanoseconds))
        }
        Value::Int(month, IntType::Month) => {
            time::MONTHS.get(usize::try_from(month - 1).ok()?).map(|name| (*name).into())
        }
        Value::Int(day, IntType::Weekday) => {
            time::WEEKDAYS.get(usize::try_from(day).ok()?).map(|name| (*name).into())
        }
        Value::Time(time) => Some(time.format("2006-01-02 15:04:05.999999999 -0700 MST")),
        _ => value.version().map(|version| version.to_string()),
    }
}

struct Printer<'p, 'a> {
    cx: &'p Context<'a>,
    out: &'p mut Buffer,
}

impl<'a> Printer<'_, 'a> {
    fn value(&mut self, value: Value<'a>, spec: Spec, depth: usize) -> Result<()> {
        self.cx.step(2)?;
        match value {
            _ if spec.verb == 'T' => {
                self.scalar(value.type_name().into(), Spec { verb: 's', ..spec })
            }
            Value::List(_) | Value::Map(_) if spec.verb == 'p' => {
                Err(fault!("%p would print an address, which changes"))
            }
            Value::Nil if depth > 0 => {
                self.out.push(if spec.go_syntax { "interface {}(nil)" } else { "<nil>" })
            }
            Value::List(_) | Value::Map(_) if spec.verb != 'w' => {
                self.collection(value, spec, nested(depth)?)
            }
            _ => self.scalar(value, spec),
        }
    }

    fn collection(&mut self, value: Value<'a>, spec: Spec, depth: usize) -> Result<()> {
        let (open, separator, close) = match value {
            _ if spec.go_syntax && value.is_nil() => ("(nil", "", ")"),
            _ if spec.go_syntax => ("{", ", ", "}"),
            Value::Map(_) => ("map[", " ", "]"),
            _ => ("[", " ", "]"),
        };
        self.out.push(if spec.go_syntax { value.type_name() } else { "" })?;
        self.out.push(open)?;
        for (index, (key, item)) in value.children().enumerate() {
            self.out.push(if index > 0 { separator } else { "" })?;
            if let Some(key) = key {
                self.scalar(Value::Str(key), spec)?;
                self.out.push(":")?;
            }
            self.value(item, spec, depth)?;
        }
        self.out.push(close)
    }

    fn scalar(&mut self, value: Value<'a>, spec: Spec) -> Result<()> {
        let prints_as_text = !spec.go_syntax && "vsqxX".contains(spec.verb);
        let displayed = if prints_as_text { display(value) } else { None };
        let shown = displayed
            .map_or(Ok(value), |text| self.cx.step(text.len()).and(self.cx.string(text)))?;
        let spaces = Spec { zero: false, ..spec };
        let printed = match (shown, spec.verb) {
            (Value::Nil, 'v') => Some((b"<nil>".into(), spec)),
            (Value::Bool(truth), 'v' | 't') => Some((truth.to_string().into(), spec)),
            (Value::Str(bytes), 's' | 'v') if spec.precision.is_none() && !spec.go_syntax => {
                return self.pad(bytes, spec);
            }
            (Value::Str(bytes), _) => {
                self.cx.step(bytes.len())?;
                scalar::string(bytes, spec).map(|text| (text, spec))
            }
            (int @ Value::Int(..), 'c' | 'q') => {
                Some((scalar::character(int.number(), spec).into(), spec))
            }
            (int @ Value::Int(..), _) => {
                scalar::integer(int, spec).map(|text| (text.into(), spaces))
            }
            (Value::Float(number), _) => {
                self.float(number, spec)?.map(|text| (text.into(), spaces))
            }
            (Value::Complex(real, imaginary), verb) if float::VERBS.contains(verb) => {
                self.out.push("(")?;
                self.scalar(Value::Float(real), spec)?;
                self.scalar(Value::Float(imaginary), Spec { plus: true, ..spec })?;
                return self.out.push("i)");
            }
            (Value::Time(_) | Value::Version { .. }, verb) => {
                return Err(fault!("%{verb} would print the insides of a {}", value.type_name()));
            }
            _ => None,
        };
        match printed {
            Some((text, spec)) => self.pad(&text, spec),
            None => {
                self.out.push(format!("%!{}(", spec.verb))?;
                self.typed(value, Spec { verb: 'v', ..spec })?;
                self.out.push(")")
            }
        }
    }

    fn float(&self, number: f64, spec: Spec) -> Result<Option<String>> {
        let text = float::format(number, spec);
        self.cx.step(text.as_ref().map_or(0, String::len))?;
        Ok(text)
    }

    /// Writes `type=value`, as Go does for an argument that does not fit the format.
    fn typed(&mut self, value: Value<'a>, spec: Spec) -> Result<()> {
        self.out.push(value.type_name())?;
        if let Value::Nil = value {
            return Ok(());
        }
        self.out.push("=")?;
        self.value(value, spec, 0)
    }

    fn pad(&mut self, text: &[u8], spec: Spec) -> Result<()> {
        let missing = if spec.width == 0 {
            0
        } else {
            spec.width.saturating_sub(text::characters(text).count())
        };
        self.cx.scan(text.len() + spec.width * 4)?;
        if spec.left {
            self.out.push(text)?;
            self.out.repeat(b" ", missing)
        } else {
            self.out.repeat(if spec.zero { b"0" } else { b" " }, missing)?;
            self.out.push(text)
        }
    }
}
