//! Files in, findings and rules out.

mod checks;
mod nodes;
mod reading;

use nfd_lint::{Finding, RuleFiles, Severity};
use nfd_policy::Config;
use nfd_yaml::Yaml;

fn files(bytes: impl AsRef<[u8]>) -> RuleFiles {
    let mut files = RuleFiles::default();
    files.add(Yaml::parse("f", bytes));
    files
}

fn lint(bytes: impl AsRef<[u8]>) -> Vec<Finding> {
    let mut config = Config::default();
    config.enable_taints = true;
    files(bytes).lint(&config).findings
}

/// A NodeFeatureRule whose `rules` start on line 5.
fn object(name: &str, rules: &str) -> String {
    let head = "apiVersion: nfd.k8s-sigs.io/v1alpha1\nkind: NodeFeatureRule";
    format!("{head}\nmetadata: {{name: {name}}}\nspec:\n  rules: {rules}\n")
}

/// `E check «marked text» help` for an error, and `W …` for a warning.
fn brief(finding: &Finding) -> String {
    let severity = if finding.severity == Severity::Error { 'E' } else { 'W' };
    let marked = finding.source.as_ref().map_or("", |source| &source.text[source.span.clone()]);
    format!("{severity} {} «{marked}» {}", finding.check.name(), finding.help)
}

/// Asserts one finding that starts as expected, or none if nothing is expected.
#[track_caller]
fn assert_finds(text: &str, expected: &str) {
    let found: Vec<_> = lint(text).iter().map(brief).collect();
    let fits = match &found[..] {
        [] => expected.is_empty(),
        [only] => !expected.is_empty() && only.starts_with(expected),
        _ => false,
    };
    assert!(fits, "{text}\nexpected: {expected}\nfound: {found:#?}");
}
