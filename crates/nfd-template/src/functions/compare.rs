//! Comparisons.

use std::cmp::Ordering::{self, Greater, Less};

use super::{Function, Param::Any, function, variadic};
use crate::{
    error::{Fault, Result, fault},
    value::Value,
};

// Go defines `gt` and `ge` as the negations of `le` and `lt`, which shows with NaN.
pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["eq"], &[Any, Any], Any, |_, a| {
        let mut verdicts = a[1..].iter().map(|other| equal(a[0], *other));
        verdicts.find(|verdict| !matches!(verdict, Ok(false))).unwrap_or(Ok(false)).map(Value::Bool)
    }),
    function(&["ne"], &[Any, Any], |_, a| Ok((!equal(a[0], a[1])?).into())),
    function(&["lt"], &[Any, Any], |_, a| Ok((order(a[0], a[1])? == Less).into())),
    function(&["le"], &[Any, Any], |_, a| Ok((order(a[0], a[1])? != Greater).into())),
    function(&["gt"], &[Any, Any], |_, a| Ok((order(a[0], a[1])? == Greater).into())),
    function(&["ge"], &[Any, Any], |_, a| Ok((order(a[0], a[1])? != Less).into())),
    function(&["deepEqual"], &[Any, Any], |cx, a| a[0].deep_equal(a[1], cx, 0).map(Value::Bool)),
];

fn equal<'a>(a: Value<'a>, b: Value<'a>) -> Result<bool> {
    Ok(match (a, b) {
        (Value::Nil, other) | (other, Value::Nil) => other.is_nil(),
        (Value::Bool(a), Value::Bool(b)) => a == b,
        (Value::Complex(a, i), Value::Complex(b, j)) => (a, i) == (b, j),
        (Value::Time(a), Value::Time(b)) => a == b,
        // Pointers are equal only to themselves.
        (Value::Version { original: x, pointer }, Value::Version { original: y, .. })
            if a.kind() == b.kind() =>
        {
            if pointer {
                std::ptr::eq(x, y)
            } else {
                x == y
            }
        }
        _ if a.kind() == b.kind() && (a.is_nil() || b.is_nil()) => a.is_nil() == b.is_nil(),
        _ => order(a, b)?.is_eq(),
    })
}

fn order<'a>(a: Value<'a>, b: Value<'a>) -> Result<Ordering> {
    match (a, b) {
        (Value::Int(..), Value::Int(..)) => Ok(a.wide().cmp(&b.wide())),
        (Value::Float(a), Value::Float(b)) => Ok(a.partial_cmp(&b).unwrap_or(Greater)),
        (Value::Str(a), Value::Str(b)) => Ok(a.cmp(b)),
        _ => Err(incomparable(a, b)),
    }
}

fn incomparable(a: Value<'_>, b: Value<'_>) -> Fault {
    let hint = match (a, b) {
        (Value::Str(_), Value::Int(..)) | (Value::Int(..), Value::Str(_)) => {
            "; convert the string with atoi"
        }
        _ => "",
    };
    fault!("cannot compare {} with {}{hint}", a.type_name(), b.type_name())
        .of_form_if(!matches!((a, b), (Value::Nil, _) | (_, Value::Nil)))
}
