//! The results of suites, for people.

use nfd_lint::Mismatch;
use nfd_terminal::{count, heading};

use super::suite::AllResults;
use super::suite::{CaseResult, Explained, SuiteResult};
use crate::phrases::{lines, paragraphs, some_of};
use crate::{explain, findings};

const INDENT: &str = "    ";

pub fn describe(AllResults { passed, failed, errors, suites }: &AllResults) -> String {
    let sum = format!(
        "Ran {} in {}: {passed} passed, {failed} failed, {}\n",
        count(passed + failed, "case"),
        count(suites.len(), "suite"),
        count(*errors, "error"),
    );
    paragraphs(suites.iter().map(suite).chain([sum]))
}

fn suite(result: &SuiteResult) -> String {
    let mut text = findings::render(&result.findings) + &heading(&result.file);
    if result.cases.is_empty() {
        text += "  No case could run.\n";
    }
    for nodes in result.cases.chunk_by(|a, b| (a.line, &a.name) == (b.line, &b.name)) {
        text.extend(nodes.iter().map(|one| case(one, nodes.len() > 1)));
    }
    if !result.unmatched_rules.is_empty() {
        let names = result.unmatched_rules.iter();
        let names = Vec::from_iter(names.map(|one| format!("{:?} of {}", one.rule, one.object)));
        let rules = count(names.len(), "rule");
        text += &lines([format!("  {rules} matched in no case: {}", some_of(&names))]);
    }
    text
}

fn case(result: &CaseResult, names_node: bool) -> String {
    let CaseResult { name, line, node, .. } = result;
    let name = if names_node { format!("{name}, node {node}") } else { name.clone() };
    if result.passed {
        return lines([format!("  ok    {name}")]);
    }
    let mismatches = result.mismatches.iter().map(|one| difference(&one.mismatch));
    let failed = (result.failed_rules.iter())
        .map(|one| format!("rule {:?} of {} fails: {}", one.rule, one.object, one.error));
    let rejected = (result.rejected.iter())
        .map(|one| format!("{} {} is rejected: {}", one.kind, one.name, one.reason));
    let mut details = lines(mismatches.chain(failed).chain(rejected));

    let mut shown = Vec::new();
    for report in result.mismatches.iter().flat_map(|one| &one.rules) {
        if !shown.contains(&report) {
            details += &explain::rule(report, true);
            shown.push(report);
        }
    }
    let is_unnamed = |one: &&Explained| one.rules.is_empty() && one.mismatch.actual.is_none();
    let unnamed = result.mismatches.iter().filter(is_unnamed);
    details += &lines(unnamed.map(|one| format!("No rule names {}.", one.mismatch.name)));

    let mut text = lines([format!("  FAIL  {name} (line {line})")]);
    text.extend(details.lines().flat_map(|line| [INDENT, line, "\n"]));
    text
}

fn difference(Mismatch { kind, name, wanted, actual, origin, .. }: &Mismatch) -> String {
    let show = |value: &Option<String>| value.as_ref().map_or("none".into(), |v| format!("{v:?}"));
    let from = origin.as_ref().map(|origin| format!(" from {origin}")).unwrap_or_default();
    format!("{kind} {name}: wanted {}, got {}{from}", show(wanted), show(actual))
}
