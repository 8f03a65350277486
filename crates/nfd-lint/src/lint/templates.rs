//! Templates: whether they parse, and whether they run on made-up elements.

use std::ops::Range;

use nfd_rules::{NODE_INFO, NODE_LABEL, Term};
use nfd_sources::{FeatureInfo, FeatureKind};
use nfd_template::{Data, Template};

use super::exclusion;
use super::written::Written;
use crate::finding::{Fault, error, warning};
use crate::findings::Findings;
use crate::objects::Place;
use crate::{Check, Finding};

/// How many of a rule's lists of terms a template is tried with.
const MAX_TRIALS: usize = 8;
/// How many terms of one list are compared with each other.
const MAX_TERMS: usize = 32;

/// A rule that is over a budget is only parsed.
pub(super) fn check((rule, place): &Written<'_>, may_run: bool, found: &mut Findings) {
    let branches = rule.match_any.iter().map(|branch| &branch.match_features);
    let runs = branches.chain([&rule.match_features].into_iter().filter(|terms| !terms.is_empty()));
    for (field, source) in rule.templates() {
        let field = field.as_str();
        let mut report = |at, fault| found.push(locate(place.get(field), at, fault));
        let template = match Template::parse_only(source) {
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
            continue;
        }
        let trials: Vec<_> = runs
            .clone()
            .take(if may_run { MAX_TRIALS } else { 0 })
            .map(|terms| trial(field, &template, terms))
            .collect();
        let certain = trials.iter().map(|one| one.as_ref().is_some_and(|one| one.is_certain));
        // A rule that matches runs one branch at least, and then its `matchFeatures`.
        let certain = Vec::from_iter(certain);
        let (branches, last) = certain.split_at(rule.match_any.len().min(certain.len()));
        let always_fails = last == [true]
            || (1..=MAX_TRIALS).contains(&rule.match_any.len()) && !branches.contains(&false);
        let failure = trials.into_iter().flatten().min_by_key(|one| !one.is_certain);
        if let Some(Failure { at, message, help, .. }) = failure {
            let fault = if always_fails {
                error(Check::Template, message, help)
            } else {
                warning(Check::Template, message, help)
            };
            report(at, fault);
        } else if let Some((at, fault)) = runs.clone().find_map(|terms| double_count(source, terms))
        {
            report(Some(at), fault);
        }
    }
}

/// Without the template's own line number, which would compete with the file's.
fn describe(field: &str, cause: &nfd_template::Error) -> String {
    let text = cause.to_string();
    let rest = cause.position().and(text.split_once(": ")).map_or(&*text, |(_, rest)| rest);
    format!("{field}: {rest}")
}

/// How a template failed on made-up elements.
struct Failure {
    at: Option<usize>,
    message: String,
    help: &'static str,
    /// It fails whenever these terms hold.
    is_certain: bool,
}

/// Runs the template. Only failures that do not depend on the made-up values are reported.
fn trial(field: &str, template: &Template, terms: &[Term]) -> Option<Failure> {
    // Terms that test nothing hand over no element, so with only those a render is the real one.
    let is_exact = !terms.iter().any(selects_elements);
    let run = |data: Data, can_be_certain: bool| match template.render(&data) {
        Ok(text) => {
            let line =
                text.lines().map(str::trim).find(|line| !line.is_empty() && !line.contains('='))?;
            Some(Failure {
                at: None,
                message: format!("{field} prints a line such as {line:?}, which fails the rule"),
                help: "make every line `key=value`",
                is_certain: can_be_certain && (is_exact || !template.has_choices()),
            })
        }
        Err(cause) => {
            let message = describe(field, &cause);
            let help = if cause.is_over_limit() {
                "do less work; docs/templates.md lists the limits"
            } else if !cause.is_of_form() {
                (is_exact && can_be_certain).then_some(
                    "a term hands over no elements without matchExpressions or matchName",
                )?
            } else if message.contains("map has no entry for key") {
                "a template sees only the features of the terms that matched, and names keep their case"
            } else {
                "a feature is a list of elements, and every value is a string"
            };
            let is_reached = cause.position().is_some_and(|at| !template.may_skip(at));
            let is_certain = can_be_certain && (is_exact || is_reached);
            Some(Failure { at: cause.position(), message, help, is_certain })
        }
    };
    // Where a count may be 0, other nodes hand over more.
    let least = run(least_sample(terms), !terms.iter().any(holds_for_none));
    let least = least.filter(|failure| failure.is_certain || terms.iter().any(holds_for_none));
    least.or_else(|| run(sample(terms, |_| true, "1"), false))
}

fn selects_elements(term: &Term) -> bool {
    term.match_name.is_some()
        || term.match_expressions.as_ref().is_some_and(|all| {
            let is_instances = |one: &FeatureInfo| one.kinds == [FeatureKind::Instances];
            !all.is_empty() || FeatureInfo::find(&term.feature).is_none_or(is_instances)
        })
}

fn holds_for_none(term: &Term) -> bool {
    term.count_test().is_some_and(|test| matches!(test.test(Some("0")), Ok(true)))
}

/// The least that a template sees where these terms hold. A `Value` may bring a line's `=` with it.
pub(super) fn least_sample(terms: &[Term]) -> Data {
    sample(terms, |term| selects_elements(term) && !holds_for_none(term), "1=1")
}

/// One made-up element for each term that `has_one`, if its feature is known.
fn sample(terms: &[Term], has_one: fn(&Term) -> bool, value: &str) -> Data {
    let mut data = Data::default();
    for term in terms {
        let Some((domain, name)) = term.feature.split_once('.') else { continue };
        let names = if has_one(term) { sample_names(&term.feature) } else { None };
        let pair = |name: &&'static str| (*name, if *name == "Value" { value } else { "1" });
        data.add(domain, name, names.map(|names| names.iter().map(pair)));
    }
    data
}

/// Finds a `len` of a feature whose list gets one element from two terms, or twice from one.
fn double_count(source: &str, terms: &[Term]) -> Option<(usize, Fault)> {
    let terms = Vec::from_iter(terms.iter().filter(|term| selects_elements(term)).take(MAX_TERMS));
    terms.iter().enumerate().find_map(|(index, term)| {
        let has_instances = FeatureInfo::find(&term.feature)
            .is_some_and(|one| one.kinds.contains(&FeatureKind::Instances));
        let overlaps = |other: &&Term| {
            other.feature == term.feature && !exclusion::pass_nothing_in_common(term, other)
        };
        if !has_instances {
            return None;
        }
        let at = position_of_len(source, &term.feature)?;
        let only_counts = term.count_test().is_some() && term.element_tests().next().is_none();
        let lists_twice =
            term.match_name.is_some() && term.match_expressions.is_some() && !only_counts
                || terms[..index].iter().any(overlaps);
        let message = format_args!(
            "`len` counts an instance of {} once for each term or matchName that it passes",
            term.feature
        );
        let help = "put all the expressions in one term, or count in a rule of its own";
        lists_twice.then(|| (at, warning(Check::Template, message, help)))
    })
}

/// Where the source has `len .domain.feature` or `.domain.feature | len`.
fn position_of_len(source: &str, feature: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let path = format!(".{feature}");
    let mut positions = source.match_indices(&path).map(|(at, _)| at);
    positions.find(|at| {
        let (before, after) = (&source[..*at], &source[at + path.len()..]);
        let piped = after.trim_start().strip_prefix('|');
        !after.starts_with(is_in_name)
            && (before.trim_end_matches([' ', '(', '$']).ends_with("len")
                || piped.is_some_and(|rest| rest.trim_start().starts_with("len")))
    })
}

/// The names that an element of the feature can have, if they are known.
fn sample_names(feature: &str) -> Option<&'static [&'static str]> {
    if [NODE_LABEL, NODE_INFO].contains(&feature) {
        return Some(&["Name", "Value"]);
    }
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
