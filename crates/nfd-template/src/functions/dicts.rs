//! Dicts. `set`, `unset` and the merges change the one that they are given; `nil` reads as empty.

use super::{Function, Param::*, function, lists, variadic};
use crate::{
    collections::{Entry, ListType, Map, MapType},
    context::Context,
    error::{Result, fault},
    format,
    limits::nested,
    value::Value,
};

pub(super) const FUNCTIONS: &[Function] = &[
    variadic(&["dict"], &[], Any, |cx, a| {
        let entry = |pair: &[_]| {
            Ok((format::to_string(cx, pair[0])?.bytes(), pair.get(1).copied().unwrap_or("".into())))
        };
        cx.map(MapType::Dict, a.chunks(2).map(entry))
    }),
    function(&["get"], &[Dict, Str], |_, a| Ok(get(a[0], a[1]).unwrap_or("".into()))),
    function(&["hasKey"], &[Dict, Str], |_, a| Ok(get(a[0], a[1]).is_some().into())),
    function(&["set"], &[Dict, Str, Any], |cx, a| {
        dict(a[0])?.set(a[1].bytes(), Some(a[2]), cx).map(|()| a[0])
    }),
    function(&["unset"], &[Dict, Str], |cx, a| {
        changed(cx, a[0], |map| map.set(a[1].bytes(), None, cx))
    }),
    variadic(&["pluck"], &[Str], Dict, |cx, a| {
        lists::new(cx, a[1..].iter().filter_map(|dict| get(*dict, a[0])))
    }),
    variadic(&["keys"], &[], Dict, |cx, a| {
        let keys = a.iter().copied().flat_map(entries).map(|(key, _)| Value::Str(key));
        cx.list(ListType::Strings, keys).map(Value::List)
    }),
    function(&["values"], &[Dict], |cx, a| lists::new(cx, entries(a[0]).map(|(_, value)| value))),
    variadic(&["pick"], &[Dict], Str, |cx, a| {
        cx.map(
            MapType::Dict,
            a[1..].iter().filter_map(|key| Some(Ok((key.bytes(), get(a[0], *key)?)))),
        )
    }),
    variadic(&["omit"], &[Dict], Str, |cx, a| {
        let copy = cx.map(MapType::Dict, entries(a[0]).map(Ok))?;
        changed(cx, copy, |map| a[1..].iter().try_for_each(|key| map.set(key.bytes(), None, cx)))
    }),
    variadic(&["merge", "mustMerge"], &[Dict], Dict, |cx, a| {
        changed(cx, a[0], |map| a[1..].iter().try_for_each(|from| merge(cx, map, *from, false, 0)))
    }),
    variadic(&["mergeOverwrite", "mustMergeOverwrite"], &[Dict], Dict, |cx, a| {
        changed(cx, a[0], |map| a[1..].iter().try_for_each(|from| merge(cx, map, *from, true, 0)))
    }),
    variadic(&["dig"], &[Any, Any, Any], Any, |_, a| {
        let (keys, [default, mut found]) = (&a[..a.len() - 2], [a[a.len() - 2], a[a.len() - 1]]);
        keys.iter().enumerate().try_for_each(|(index, key)| Str.check(index, *key))?;
        for key in keys {
            let Some(inner) = dict(found)?.get(key.bytes()) else { return Ok(default) };
            found = inner;
        }
        Ok(found)
    }),
    function(&["deepCopy", "mustDeepCopy"], &[Any], |cx, a| match a[0] {
        Value::Nil => Err(fault!("cannot copy nil")),
        value => deep_copy(cx, value, 0),
    }),
];

fn dict<'a>(value: Value<'a>) -> Result<&'a Map<'a>> {
    match value {
        Value::Map(map) if map.ty == MapType::Dict => Ok(map),
        _ => Err(fault!("a {} is not a dict", value.type_name())),
    }
}

fn get<'a>(dict: Value<'a>, key: Value<'a>) -> Option<Value<'a>> {
    if let Value::Map(map) = dict { map.get(key.bytes()) } else { None }
}

fn entries(dict: Value<'_>) -> impl Iterator<Item = Entry<'_>> {
    dict.children().filter_map(|(key, value)| Some((key?, value)))
}

/// Changes a dict, or a new one in place of `nil`, and returns it.
fn changed<'a>(
    cx: &Context<'a>,
    target: Value<'a>,
    change: impl FnOnce(&'a Map<'a>) -> Result<()>,
) -> Result<Value<'a>> {
    let target = if target.is_nil() { cx.map(MapType::Dict, [])? } else { target };
    change(dict(target)?).map(|()| target)
}

/// Maps merge key by key. Anything else replaces only what is missing or empty, unless `overwrite`.
fn merge<'a>(
    cx: &Context<'a>,
    into: &Map<'a>,
    from: Value<'a>,
    overwrite: bool,
    depth: usize,
) -> Result<()> {
    for (key, new) in entries(from) {
        cx.step(4 + key.len() / 16)?;
        let replaces = match (into.get(key), new) {
            (_, Value::Nil) => overwrite,
            (Some(Value::Map(old)), Value::Map(inner)) => {
                if old.ty != MapType::Dict && old.ty != inner.ty && inner.len() > 0 {
                    return Err(fault!(
                        "cannot merge a {} into a {}",
                        new.type_name(),
                        Value::Map(old).type_name()
                    ));
                }
                merge(cx, old, new, overwrite, nested(depth)?)?;
                old.len() == 0
            }
            (old, _) => overwrite || !old.is_some_and(Value::is_true),
        };
        if replaces {
            into.set(key, Some(new), cx)?;
        }
    }
    Ok(())
}

fn deep_copy<'a>(cx: &Context<'a>, value: Value<'a>, depth: usize) -> Result<Value<'a>> {
    let copy = |inner| deep_copy(cx, inner, nested(depth)?);
    match value {
        Value::List(list) if !list.nil => {
            cx.try_list(list.ty, list.iter().map(copy)).map(Value::List)
        }
        Value::Map(map) => cx.map(map.ty, map.iter().map(|(key, inner)| Ok((key, copy(inner)?)))),
        _ => Ok(value),
    }
}
