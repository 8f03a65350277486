//! `nfd compat validate-node`.

use nfd_compat::registry::Platform;
use nfd_compat::{Check, CompatibilityReport, RuleReport, SetReport};
use nfd_terminal::{Outcome, escape, heading, table};

use super::error::Error;
use super::source::Source;
use crate::machine::{self, Machine};

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    source: Source,
}

impl Options {
    pub(super) async fn run(self) -> Result<Outcome, Error> {
        let host = self.machine.host()?;
        let mut config = self.machine.config(&host)?;
        // The question is what the machine has, not what its worker publishes.
        config.core.feature_sources = vec!["all".to_owned()];
        config.core.no_publish_features.clear();

        let mut image = self.source.image().await?;
        let checker = self.source.checker(image.as_mut(), &Platform::host()).await?;
        let report = checker.check(&machine::discover(host, &config).features);
        nfd_terminal::report(self.source.format(), &report, || text(&report))?;
        Ok(Outcome::finding_if(!report.is_compatible()))
    }
}

fn text(report: &CompatibilityReport) -> String {
    let matching: Vec<_> =
        report.sets.iter().filter(|set| set.is_match).map(SetReport::title).collect();
    let verdict = match matching.join(", ") {
        none if none.is_empty() => "Not compatible: no set matches in full".into(),
        titles => format!("Compatible, by {titles}"),
    };
    report.sets.iter().map(set_text).chain([heading(&verdict)]).collect()
}

fn set_text(set: &SetReport) -> String {
    let weight = if set.weight == 0 { String::new() } else { format!(", weight {}", set.weight) };
    let mut text = heading(&format!("{}{weight}: {}", set.title(), mark(set.is_match)));
    for line in set.description.lines() {
        text += &format!("{}\n", escape(line));
    }
    text + &table(&[], set.rules.iter().flat_map(rule_rows)) + "\n"
}

fn rule_rows(rule: &RuleReport) -> Vec<[String; 3]> {
    let row = |is_match, what: String| [format!("  {}", mark(is_match)), what, String::new()];
    let check_row = |indent: &str, check: &Check| {
        let [mark, wanted, _] = row(check.is_match, format!("{indent}{check}"));
        let among = check
            .closest_of
            .filter(|count| *count > 1)
            .map(|count| format!(" on the closest of {count}"));
        let similar = check.similar.as_ref().map(|name| format!(", but there is {name}"));
        let [among, similar] = [among, similar].map(Option::unwrap_or_default);
        [mark, wanted, format!("{}{similar}{among}", check.found)]
    };
    let mut rows = vec![row(rule.is_match, format!("rule {:?}", rule.name))];
    rows.extend(rule.checks.iter().map(|check| check_row("  ", check)));
    for (number, branch) in (1..).zip(&rule.branches) {
        rows.push(row(branch.is_match(), format!("  alternative {number}")));
        rows.extend(branch.checks.iter().map(|check| check_row("    ", check)));
    }
    rows.extend(
        rule.error
            .iter()
            .map(|error| [format!("  {}", mark(false)), "  error".into(), error.clone()]),
    );
    rows
}

fn mark(is_match: bool) -> &'static str {
    if is_match { "ok" } else { "MISS" }
}
