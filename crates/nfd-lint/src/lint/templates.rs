//! Templates: whether they parse, and whether they run on made-up elements.

use std::ops::Range;

use nfd_rules::Term;
use nfd_sources::{FeatureInfo, FeatureKind};
use nfd_template::{Data, Template};

use super::{Findings, Written};
use crate::finding::{Fault, error, warning};
use crate::objects::Place;
use crate::{Check, Finding};

/// How many of a rule's lists of terms a template is tried with.
const MAX_TRIALS: usize = 8;

pub(super) fn check((rule, place): &Written<'_>, found: &mut Findings) {
    let branches = rule.match_any.iter().map(|branch| &branch.match_features);
    let runs = branches.chain([&rule.match_features].into_iter().filter(|terms| !terms.is_empty()));
    for (field, source) in
        [("labelsTemplate", &rule.labels_template), ("varsTemplate", &rule.vars_template)]
    {
        if source.is_empty() {
            continue;
        }
        let mut report = |at, fault| found.push(locate(place.get(field), at, fault));
        let template = match Template::parse(source) {
            Ok(template) => template,
            Err(cause) => {
                let help = "write a Go template; docs/templates.md lists the functions and limits";
                report(cause.position(), error(Check::Template, describe(field, &cause), help));
                continue;
            }
        };
        if runs.clone().next().is_none() {
            let message = format_args!("{field} never runs, since the rule has no matcher");
            let help = "add the terms whose elements it prints, under `matchFeatures`";
            found.add(place.key(field), warning(Check::Template, message, help));
        } else if let Some((at, fault)) =
            runs.clone().take(MAX_TRIALS).find_map(|terms| trial(field, &template, terms))
        {
            report(at, fault);
        }
    }
}

/// Without the template's own line number, which would compete with the file's.
fn describe(field: &str, cause: &nfd_template::Error) -> String {
    let text = cause.to_string();
    let rest = cause.position().and(text.split_once(": ")).map_or(&*text, |(_, rest)| rest);
    format!("{field}: {rest}")
}

/// Runs the template. Only failures that do not depend on the made-up values are reported.
fn trial(field: &str, template: &Template, terms: &[Term]) -> Option<(Option<usize>, Fault)> {
    let mut data = Data::default();
    for term in terms {
        let (domain, name) = term.feature.split_once('.')?;
        let element =
            sample_names(&term.feature).map(|names| names.iter().map(|name| (*name, "1")));
        data.add(domain, name, element);
    }
    match template.render(&data) {
        Ok(text) => {
            let line =
                text.lines().map(str::trim).find(|line| !line.is_empty() && !line.contains('='))?;
            let message =
                format_args!("{field} can print a line such as {line:?}, which fails the rule");
            Some((None, warning(Check::Template, message, "make every line `key=value`")))
        }
        Err(cause) => {
            let message = describe(field, &cause);
            let help = if message.contains("map has no entry for key") {
                "a template sees only the features of the terms that matched, and names keep their case"
            } else if message.contains("over the ") {
                "do less work; docs/templates.md lists the limits"
            } else {
                return None;
            };
            Some((cause.position(), warning(Check::Template, message, help)))
        }
    }
}

/// The names that an element of the feature can have, if they are known.
fn sample_names(feature: &str) -> Option<&'static [&'static str]> {
    let feature = FeatureInfo::find(feature)?;
    match feature.kinds {
        [FeatureKind::Instances] => feature.elements,
        [FeatureKind::Flags] => Some(&["Name"]),
        _ => Some(&["Name", "Value"]),
    }
}

fn locate(place: Place<'_>, at: Option<usize>, fault: Fault) -> Finding {
    let written = place.yaml.text().get(place.node.span()).unwrap_or_default();
    match at.and_then(|at| find_written(place.text(), at, written)) {
        Some(part) => place.finding_within(part, fault),
        None => place.finding(fault),
    }
}

/// Where a template's byte `at` is in the YAML that spells it, unless quoting has changed its line.
fn find_written(source: &str, at: usize, written: &str) -> Option<Range<usize>> {
    let at = at.min(source.trim_end().len().checked_sub(1)?);
    let (before, after) = source.split_at_checked(at)?;
    let start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let rest = after.lines().next()?;
    let line = source.get(start..at + rest.len())?;
    let earlier = source[..start].matches(line).count();
    let (offset, _) = written.match_indices(line).nth(earlier)?;
    let length = rest.find("}}").unwrap_or(rest.len());
    Some(offset + at - start..offset + at - start + rest[..length].trim_end().len())
}
