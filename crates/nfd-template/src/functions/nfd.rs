//! The functions that Sprig lacks and rules need.

use std::collections::BTreeMap;

use super::{Function, Param::*, function, lists};
use crate::{collections::MapType, context::Context, error::Result, error::fault, value::Value};

const LONGEST_LABEL_VALUE: usize = 63;

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["countBy"], &[Str, Any], |cx, a| count_by(cx, a[0].bytes(), a[1])),
    function(&["labelValue"], &[Str], |cx, a| cx.string(label_value(&cx.text(a[0])?))),
];

/// Elements without the attribute are not counted.
fn count_by<'a>(cx: &Context<'a>, key: &[u8], elements: Value<'a>) -> Result<Value<'a>> {
    let mut counts = BTreeMap::new();
    for element in lists::list(elements)?.iter() {
        let Value::Map(attributes) = element else {
            return Err(fault!("a {} has no attributes", element.type_name()));
        };
        cx.scan(key.len())?;
        let Some(value) = attributes.get(key) else { continue };
        let value = crate::format::to_string(cx, value)?.bytes();
        cx.step(4 + value.len() / 4)?;
        *counts.entry(value).or_insert(0) += 1;
    }
    cx.map(MapType::Dict, counts.into_iter().map(|(value, count)| Ok((value, Value::int(count)))))
}

/// A label's value starts and ends with a letter or digit, so there the rest is cut off.
fn label_value(text: &str) -> String {
    let is_no_edge = |c: char| !c.is_ascii_alphanumeric();
    let characters = text.trim_start_matches(is_no_edge).chars().take(LONGEST_LABEL_VALUE);
    let value: String =
        characters.map(|c| if is_no_edge(c) && !"-.".contains(c) { '_' } else { c }).collect();
    value.trim_end_matches(is_no_edge).to_owned()
}
