//! Conversions to numbers, integer arithmetic, rounding and sequences.

use super::{Function, Param::*, function, strings, variadic};
use crate::{
    collections::ListType,
    error::{Result, fault},
    format,
    number::{parse_float, parse_int},
    value::{IntType, Value},
};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["atoi"], &[Str], |_, a| Ok(Value::int(saturating_decimal(&a[0].text())))),
    function(&["int"], &[Any], |_, a| Ok(Value::int(to_int(a[0])))),
    function(&["int64"], &[Any], |_, a| Ok(Value::int64(to_int(a[0])))),
    function(&["float64"], &[Any], |_, a| Ok(Value::Float(to_float(a[0])))),
    function(&["toDecimal"], &[Any], |cx, a| {
        Ok(Value::int64(i64::from_str_radix(&format::to_string(cx, a[0])?.text(), 8).unwrap_or(0)))
    }),
    variadic(&["add"], &[], Any, |_, a| fold(a, i64::wrapping_add)),
    function(&["add1"], &[Any], |_, a| fold(&[a[0], Value::int(1)], i64::wrapping_add)),
    function(&["sub"], &[Any, Any], |_, a| fold(a, i64::wrapping_sub)),
    variadic(&["mul"], &[Any], Any, |_, a| fold(a, i64::wrapping_mul)),
    function(&["div"], &[Any, Any], |_, a| divide(a, i64::wrapping_div)),
    function(&["mod"], &[Any, Any], |_, a| divide(a, i64::wrapping_rem)),
    variadic(&["max", "biggest"], &[Any], Any, |_, a| fold(a, i64::max)),
    variadic(&["min"], &[Any], Any, |_, a| fold(a, i64::min)),
    variadic(&["maxf"], &[Any], Any, |_, a| Ok(extreme(a, 1.0))),
    variadic(&["minf"], &[Any], Any, |_, a| Ok(extreme(a, -1.0))),
    function(&["ceil"], &[Any], |_, a| Ok(Value::Float(to_float(a[0]).ceil()))),
    function(&["floor"], &[Any], |_, a| Ok(Value::Float(to_float(a[0]).floor()))),
    variadic(&["round"], &[Any, Int], Float, |_, a| {
        let scale = 10f64.powi(a[1].number().clamp(-400, 400) as i32);
        let scaled = to_float(a[0]) * scale;
        let up = scaled.fract() >= a.get(2).copied().map_or(0.5, to_float);
        Ok(Value::Float(if up { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    function(&["until"], &[Int], |cx, a| {
        cx.list(ListType::Ints, count(0, a[0].number().into(), a[0].number().signum()))
            .map(Value::List)
    }),
    function(&["untilStep"], &[Int, Int, Int], |cx, a| {
        cx.list(ListType::Ints, count(a[0].number(), a[1].number().into(), a[2].number()))
            .map(Value::List)
    }),
    variadic(&["seq"], &[], Int, |cx, a| {
        let (first, step, last) = match *a {
            [last] => (1, None, last.number()),
            [first, last] => (first.number(), None, last.number()),
            [first, step, last] => (first.number(), Some(step.number()), last.number()),
            _ => return Ok("".into()),
        };
        let direction = if last < first { -1 } else { 1 };
        let numbers =
            count(first, i128::from(last) + i128::from(direction), step.unwrap_or(direction));
        strings::join(cx, b" ", numbers.map(Ok))
    }),
];

/// What Sprig makes of any value where it wants an integer: `"010"` is 8, and nonsense is 0.
pub(super) fn to_int(value: Value<'_>) -> i64 {
    match value {
        Value::Int(_, IntType::Duration) => 0,
        Value::Int(number, _) => number,
        Value::Bool(truth) => truth.into(),
        Value::Float(number) if number.abs() < i64::MAX as f64 => number as i64,
        // What Go's conversion gives on x86-64.
        Value::Float(_) => i64::MIN,
        Value::Str(_) => {
            let text = value.text();
            let whole = if text.ends_with('0') {
                text.trim_end_matches('0').strip_suffix('.')
            } else {
                None
            };
            parse_int(whole.unwrap_or(&text)).and_then(|number| number.try_into().ok()).unwrap_or(0)
        }
        _ => 0,
    }
}

pub(super) fn to_float(value: Value<'_>) -> f64 {
    match value {
        Value::Float(number) => number,
        Value::Str(_) => parse_float(&value.text()).unwrap_or(0.0),
        Value::Int(bits, IntType::Uint64) => bits.cast_unsigned() as f64,
        _ => to_int(value) as f64,
    }
}

/// A decimal integer, the nearest one if it is out of range, or 0.
pub(super) fn saturating_decimal(text: &str) -> i64 {
    text.parse().unwrap_or_else(|error: std::num::ParseIntError| match error.kind() {
        std::num::IntErrorKind::PosOverflow => i64::MAX,
        std::num::IntErrorKind::NegOverflow => i64::MIN,
        _ => 0,
    })
}

fn fold<'a>(values: &[Value<'a>], combine: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    Ok(Value::int64(values.iter().copied().map(to_int).reduce(combine).unwrap_or(0)))
}

fn divide<'a>(values: &[Value<'a>], combine: fn(i64, i64) -> i64) -> Result<Value<'a>> {
    if to_int(values[1]) == 0 { Err(fault!("division by zero")) } else { fold(values, combine) }
}

/// The value furthest in a direction. A NaN beats everything but the infinity on that side.
fn extreme<'a>(values: &[Value<'a>], direction: f64) -> Value<'a> {
    let rank = |number: &f64| if number.is_nan() { f64::MAX } else { number * direction };
    let numbers = values.iter().copied().map(to_float);
    Value::Float(numbers.max_by(|a, b| rank(a).total_cmp(&rank(b))).unwrap_or(0.0))
}

/// From `start` towards `stop`, which is left out. Nothing, if `step` leads away from it.
fn count<'a>(start: i64, stop: i128, step: i64) -> impl Iterator<Item = Value<'a>> {
    let short = move |number: &i64| (stop - i128::from(*number)) * i128::from(step.signum()) > 0;
    std::iter::successors(Some(start), move |number| number.checked_add(step))
        .take_while(short)
        .map(Value::int)
}
