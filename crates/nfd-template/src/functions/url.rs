//! URLs as Go's `net/url` reads them, which, unlike a browser, normalises almost nothing.

use super::{
    Function,
    Param::{Dict, Str},
    function,
};
use crate::{
    collections::MapType,
    context::Context,
    error::{Result, fault},
    text::{self, eat},
    value::Value,
};

// What each part of a URL may hold unescaped, besides letters, digits and `-_.~`.
const USER: &str = "$&+,;=";
const HOST: &str = "!$&'()*+,;=:[]<>\"";
const PATH: &str = "$&+,/:;=@";
const FRAGMENT: &str = "$&+,/:;=?@!()*";

pub(super) const FUNCTIONS: &[Function] = &[
    function(&["urlParse"], &[Str], |cx, a| {
        let text = cx.text(a[0])?;
        let parts = parse(&text).ok_or_else(|| fault!("{text:?} is not a URL"))?;
        cx.map(MapType::Dict, parts.map(|(name, part)| Ok((name.as_bytes(), cx.string(part)?))))
    }),
    function(&["urlJoin"], &[Dict], |cx, a| join(cx, a[0])),
];

fn is_plain(byte: u8, also: &str) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) || also.as_bytes().contains(&byte)
}

pub(super) fn escape(bytes: &[u8], plain: &str) -> String {
    let mut out = String::new();
    for &byte in bytes {
        if is_plain(byte, plain) { out.push(byte.into()) } else { out += &format!("%{byte:02X}") }
    }
    out
}

fn unescape(mut rest: &str, allowed: fn(u8) -> bool) -> Option<Vec<u8>> {
    let mut out = Vec::new();
    loop {
        out.extend(text::take(&mut rest, |c| c != '%').bytes());
        if !eat(&mut rest, "%") {
            return Some(out);
        }
        out.push(
            u8::try_from(text::take_digits(&mut rest, 2, 16)?)
                .ok()
                .filter(|byte| allowed(*byte))?,
        );
    }
}

fn parse(url: &str) -> Option<[(&'static str, Vec<u8>); 8]> {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    if url.contains(|c: char| c.is_ascii_control()) {
        return None;
    }
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let is_scheme = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let (scheme, mut path) = match url.split_once(':').filter(|(before, _)| !before.contains('/')) {
        Some((scheme, rest)) if is_scheme(scheme) => (scheme.to_ascii_lowercase(), rest),
        Some(_) => return None,
        None => (String::new(), url),
    };
    let opaque =
        if scheme.is_empty() || path.starts_with('/') { "" } else { std::mem::take(&mut path) };
    let has_authority = !(scheme.is_empty() && path.starts_with("///")) && eat(&mut path, "//");
    let authority = if has_authority { text::take(&mut path, |c| c != '/') } else { "" };
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let hostname = hostname(host).filter(|name| {
        host.starts_with('[') || !name.contains(':') || !matches!(&*scheme, "http" | "https")
    })?;
    let in_host = |byte: u8| !byte.is_ascii() || byte == b'%';
    Some([
        ("scheme", scheme.into()),
        ("opaque", opaque.into()),
        ("userinfo", user_info(user)?.into()),
        ("host", unescape(host, in_host)?),
        ("hostname", unescape(hostname, in_host)?),
        ("path", unescape(path, |_| true)?),
        ("query", query.into()),
        ("fragment", unescape(fragment, |_| true)?),
    ])
}

/// A valid host, less its port and brackets.
fn hostname(host: &str) -> Option<&str> {
    let (name, port) = match host.strip_prefix('[') {
        Some(bracketed) => {
            let (name, after) = bracketed.rsplit_once(']')?;
            name.split("%25").next()?.parse::<std::net::Ipv6Addr>().ok()?;
            (name, if after.is_empty() { after } else { after.strip_prefix(':')? })
        }
        None if host.contains('[') => return None,
        None => host.rsplit_once(':').unwrap_or((host, "")),
    };
    let valid = name.bytes().all(|byte| !byte.is_ascii() || byte == b'%' || is_plain(byte, HOST));
    (valid && port.bytes().all(|byte| byte.is_ascii_digit())).then_some(name)
}

/// `user[:password]`, escaped in the canonical way.
fn user_info(text: &str) -> Option<String> {
    if !text.bytes().all(|byte| is_plain(byte, ":!$&'()*+,;=%@")) {
        return None;
    }
    let parts = text.splitn(2, ':').map(|part| Some(escape(&unescape(part, |_| true)?, USER)));
    Some(parts.collect::<Option<Vec<_>>>()?.join(":"))
}

fn join<'a>(cx: &Context<'a>, parts: Value<'a>) -> Result<Value<'a>> {
    cx.step(32)?;
    let part = |name: &str| match if let Value::Map(map) = parts {
        map.get(name.as_bytes())
    } else {
        None
    } {
        None => Ok("".into()),
        Some(value @ Value::Str(_)) => cx.text(value),
        Some(other) => Err(fault!("{name} must be a string, not {}", other.type_name())),
    };
    let around = |before, part: &str, after| {
        if part.is_empty() { String::new() } else { [before, part, after].concat() }
    };
    let user = user_info(&part("userinfo")?).ok_or_else(|| fault!("userinfo is malformed"))?;
    let authority = around("", &user, "@") + &escape(part("host")?.as_bytes(), HOST);
    let path = part("path")?;
    let path = if path == "*" { path.into() } else { escape(path.as_bytes(), PATH) };
    let (mut url, opaque) = (around("", &part("scheme")?, ":"), part("opaque")?);
    if opaque.is_empty() {
        if !authority.is_empty() || !(url.is_empty() || path.is_empty()) {
            url = format!("{url}//{authority}");
        }
        if part("host")?.is_empty() {
            // A colon in the first name would read as the end of a scheme.
            let is_ambiguous =
                url.is_empty() && path.split('/').next().is_some_and(|name| name.contains(':'));
            url += if is_ambiguous { "./" } else { "" };
        } else if !path.is_empty() && !path.starts_with('/') {
            url += "/";
        }
    }
    url += if opaque.is_empty() { &path } else { &opaque };
    cx.string(
        url + &around("?", &part("query")?, "")
            + &around("#", &escape(part("fragment")?.as_bytes(), FRAGMENT), ""),
    )
}
