//! Slash-separated paths, as text: nothing here looks at a file.

use super::{Function, Param::Str, function};
use crate::{context::Context, error::Result, value::Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["base", "osBase"], &[Str], |_, a| {
        let name = a[0].bytes().rsplit(is_slash).find(|name| !name.is_empty());
        Ok(name.map_or(if a[0].is_true() { "/" } else { "." }.into(), Value::Str))
    }),
    function(&["dir", "osDir"], &[Str], |cx, a| clean(cx, split_name(a[0].bytes()).0)),
    function(&["clean", "osClean"], &[Str], |cx, a| clean(cx, a[0].bytes())),
    function(&["ext", "osExt"], &[Str], |_, a| {
        let name = split_name(a[0].bytes()).1;
        Ok(Value::Str(&name[memchr::memrchr(b'.', name).unwrap_or(name.len())..]))
    }),
    function(&["isAbs", "osIsAbs"], &[Str], |_, a| Ok(a[0].bytes().starts_with(b"/").into())),
];

fn is_slash(byte: &u8) -> bool {
    *byte == b'/'
}

fn split_name(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

fn clean<'a>(cx: &Context<'a>, path: &[u8]) -> Result<Value<'a>> {
    cx.step(path.len())?;
    let root = if path.starts_with(b"/") { "/" } else { "" };
    let mut names: Vec<&[u8]> = Vec::new();
    for name in path.split(is_slash).filter(|name| !matches!(*name, b"" | b".")) {
        if name != b".." || (root.is_empty() && names.last().is_none_or(|last| *last == b"..")) {
            names.push(name);
        } else {
            names.pop();
        }
    }
    let cleaned = [root.as_bytes(), &names.join(&b'/')].concat();
    if cleaned.is_empty() { Ok(".".into()) } else { cx.string(cleaned) }
}
