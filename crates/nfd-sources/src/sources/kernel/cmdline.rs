//! Boot parameters.

use std::collections::BTreeMap;

use nfd_features::AttributeSet;

use crate::Host;
use crate::error::Result;

/// The wanted parameters, under the names as they are `wanted`. One without a value is `true`,
/// and the values of a repeated one, such as `hugepagesz`, are joined by commas.
pub(super) fn read(host: &Host, wanted: &[String]) -> Result<Option<AttributeSet>> {
    let excerpt = host.excerpt("/proc/cmdline", |line| {
        let kept = parameters(line).filter(|parameter| pick(parameter, wanted).is_some());
        kept.collect::<Vec<_>>().join(" ")
    })?;
    Ok(excerpt.map(|line| {
        let mut values = BTreeMap::<&str, Vec<&str>>::new();
        for (name, value) in parameters(&line).filter_map(|parameter| pick(parameter, wanted)) {
            values.entry(name).or_default().push(value);
        }
        values.into_iter().map(|(name, values)| (name, values.join(","))).collect()
    }))
}

/// Spaces in double quotes do not separate, and what follows `--` is for init.
fn parameters(line: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let separates = move |c: char| {
        if c == '"' {
            quoted = !quoted;
        }
        c.is_ascii_whitespace() && !quoted
    };
    line.split(separates).filter(|word| !word.is_empty()).take_while(|word| *word != "--")
}

/// To the kernel, `-` and `_` in a name are the same.
fn pick<'a>(parameter: &'a str, wanted: &'a [String]) -> Option<(&'a str, &'a str)> {
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, "true"));
    let name = name.trim_matches('"').replace('-', "_");
    let wanted = wanted.iter().find(|wanted| wanted.replace('-', "_") == name)?;
    Some((wanted, value.trim_matches('"')))
}
