//! Lists. None of these changes the list that it is given.

use super::{
    Function,
    Param::{Any, Int},
    function,
    math::to_int,
    strings::limit,
    variadic,
};
use crate::{
    collections::{List, ListType},
    context::Context,
    error::{Result, fault},
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["list", "tuple"], &[], Any, |cx, a| new(cx, a.iter().copied())),
    function(&["first", "mustFirst"], &[Any], |_, a| {
        Ok(list(a[0])?.iter().next().unwrap_or(Value::Nil))
    }),
    function(&["last", "mustLast"], &[Any], |_, a| {
        Ok(list(a[0])?.iter().next_back().unwrap_or(Value::Nil))
    }),
    function(&["rest", "mustRest"], &[Any], |cx, a| all_but_one(cx, list(a[0])?, 1)),
    function(&["initial", "mustInitial"], &[Any], |cx, a| all_but_one(cx, list(a[0])?, 0)),
    function(&["append", "push", "mustAppend", "mustPush"], &[Any, Any], |cx, a| {
        list(a[0])?.appended(a[1], cx).map(Value::List)
    }),
    function(&["prepend", "mustPrepend"], &[Any, Any], |cx, a| {
        new(cx, [a[1]].into_iter().chain(list(a[0])?.iter()))
    }),
    variadic(&["concat"], &[], Any, |cx, a| {
        let items = cx.gather(a.iter().copied().map(list))?.into_iter().flat_map(List::iter);
        Ok(Value::List(cx.list(ListType::Any, items)?.nil_if_empty()))
    }),
    function(&["reverse", "mustReverse"], &[Any], |cx, a| new(cx, list(a[0])?.iter().rev())),
    function(&["compact", "mustCompact"], &[Any], |cx, a| {
        filter(cx, a[0], |_, item| Ok(item.is_true()))
    }),
    function(&["uniq", "mustUniq"], &[Any], |cx, a| {
        filter(cx, a[0], |kept, item| Ok(!contains(cx, kept.iter().copied(), item)?))
    }),
    variadic(&["without", "mustWithout"], &[Any], Any, |cx, a| {
        filter(cx, a[0], |_, item| Ok(!contains(cx, a[1..].iter().copied(), item)?))
    }),
    function(&["has", "mustHas"], &[Any, Any], |cx, a| match a[1] {
        Value::Nil => Ok(false.into()),
        other => contains(cx, list(other)?.iter(), a[0]).map(Value::Bool),
    }),
    // Sprig's `slice` hides Go's, so it does not take a string.
    variadic(&["slice", "mustSlice"], &[Any], Any, |_, a| {
        let list = list(a[0])?;
        let bound = |index: usize, default| {
            a.get(index).map_or(default, |bound| limit(Value::int(to_int(*bound))))
        };
        match list.slice(bound(1, 0), bound(2, list.len())) {
            _ if list.len() == 0 => Ok(Value::Nil),
            Some(part) => Ok(Value::List(part)),
            None => Err(fault!("the bounds are out of range for length {}", list.len())),
        }
    }),
    function(&["chunk", "mustChunk"], &[Int, Any], |cx, a| {
        if a[0].number() < 1 {
            return Err(fault!("the size must be at least 1"));
        }
        let items = cx.gather(list(a[1])?.iter().map(Ok))?;
        let chunks = items.chunks(limit(a[0])).map(|chunk| new(cx, chunk.iter().copied()));
        cx.try_list(ListType::Chunks, chunks).map(Value::List)
    }),
];

pub(super) fn list(value: Value<'_>) -> Result<List<'_>> {
    if let Value::List(list) = value {
        Ok(list)
    } else {
        Err(fault!("a {} is not a list", value.type_name()))
    }
}

pub(super) fn new<'a>(
    cx: &Context<'a>,
    items: impl IntoIterator<Item = Value<'a>>,
) -> Result<Value<'a>> {
    cx.list(ListType::Any, items).map(Value::List)
}

fn all_but_one<'a>(cx: &Context<'a>, list: List<'a>, skip: usize) -> Result<Value<'a>> {
    let mut part =
        cx.list(ListType::Any, list.iter().skip(skip).take(list.len().saturating_sub(1)))?;
    part.nil = list.len() == 0;
    Ok(Value::List(part))
}

/// The items that `keep` accepts, given those accepted so far.
fn filter<'a>(
    cx: &Context<'a>,
    items: Value<'a>,
    keep: impl Fn(&[Value<'a>], Value<'a>) -> Result<bool>,
) -> Result<Value<'a>> {
    let mut kept = Vec::new();
    for item in list(items)?.iter() {
        cx.step(1)?;
        if keep(&kept, item)? {
            kept.push(item);
        }
    }
    new(cx, kept)
}

fn contains<'a>(
    cx: &Context<'a>,
    items: impl Iterator<Item = Value<'a>>,
    wanted: Value<'a>,
) -> Result<bool> {
    let mut verdicts = items.map(|item| item.deep_equal(wanted, cx, 0));
    verdicts.find(|verdict| !matches!(verdict, Ok(false))).unwrap_or(Ok(false))
}
