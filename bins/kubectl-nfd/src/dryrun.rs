//! `dryrun`: what a master with its default config and taints on would give a node.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nfd_features::AttributeSet;
use nfd_lint::{NodeReports, Rules};
use nfd_policy::{Decision, Kind, NodeFacts, Origin};
use nfd_terminal::{Format, Outcome, count, heading, table};
use serde::Serialize;

use crate::input::{self, RuleArgs};
use crate::{Error, findings};

/// The flags of `dryrun`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RuleArgs,
    /// Files or folders with NodeFeatures or the output of `nfd export features`, or - for standard input
    #[arg(short = 'n', long = "nodefeature-file", value_name = "PATH", required = true, num_args = 1..)]
    feature_paths: Vec<PathBuf>,
}

/// Runs the command.
pub fn run(args: &Args, format: Format) -> Result<Outcome, Error> {
    input::stdin_once(&args.rules.rule_paths, &args.feature_paths)?;
    let rules = args.rules.load()?;
    let (nodes, some_left_out) = input::nodes(&args.feature_paths)?;
    let outcome = run_on(&rules, &nodes, format)?;
    Ok(if some_left_out { Outcome::Finding } else { outcome })
}

/// Decides for each node and prints the result. A failed rule or a rejected output is a finding.
pub fn run_on(rules: &Rules, nodes: &[NodeReports], format: Format) -> Result<Outcome, Error> {
    let mut all_rules = rules.sets.iter().flat_map(|set| set.rules());
    if all_rules.any(|rule| rule.reads_node())
        && nodes.iter().any(|node| node.facts == NodeFacts::default())
    {
        nfd_terminal::warn(
            "the Node is not known here, so no term on node.label or node.info holds",
        );
    }
    let decisions: Vec<(&str, Decision)> =
        (nodes.iter()).map(|node| (&*node.name, node.decide(&rules.sets))).collect();
    let results: BTreeMap<_, _> = decisions
        .iter()
        .map(|(node, decision)| (*node, NodeResult::new(decision, rules)))
        .collect();
    let printed = match results.values().next() {
        Some(only) if results.len() == 1 => Printed::One(only),
        _ => Printed::Many { nodes: &results },
    };
    nfd_terminal::report(format, &printed, || {
        let texts = decisions.iter().map(|(node, one)| describe(node, one, &results[node], rules));
        texts.collect::<Vec<_>>().join("\n")
    })?;
    let is_faulty = |one: &NodeResult<'_>| !one.failed_rules.is_empty() || !one.rejected.is_empty();
    Ok(Outcome::finding_if(results.values().any(is_faulty)))
}

#[derive(Serialize)]
#[serde(untagged)]
enum Printed<'a> {
    One(&'a NodeResult<'a>),
    Many { nodes: &'a BTreeMap<&'a str, NodeResult<'a>> },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeResult<'a> {
    #[serde(serialize_with = "AttributeSet::serialize_map")]
    labels: &'a AttributeSet,
    #[serde(serialize_with = "AttributeSet::serialize_map")]
    annotations: &'a AttributeSet,
    #[serde(serialize_with = "AttributeSet::serialize_map")]
    extended_resources: &'a AttributeSet,
    taints: Vec<Taint<'a>>,
    #[serde(serialize_with = "AttributeSet::serialize_map")]
    matched: &'a AttributeSet,
    failed_rules: Vec<FailedRule<'a>>,
    rejected: Vec<Rejected<'a>>,
}

#[derive(Serialize)]
struct Taint<'a> {
    key: &'a str,
    value: &'a str,
    effect: &'a str,
}

#[derive(Serialize)]
struct FailedRule<'a> {
    object: &'a str,
    rule: &'a str,
    error: String,
}

#[derive(Serialize)]
struct Rejected<'a> {
    kind: Kind,
    name: &'a str,
    reason: String,
}

impl<'a> NodeResult<'a> {
    fn new(decision: &'a Decision, rules: &'a Rules) -> Self {
        let unreadable = findings::errors(&rules.findings).map(|finding| FailedRule {
            object: finding.object.as_deref().unwrap_or_default(),
            rule: finding.rule.as_deref().unwrap_or_default(),
            error: finding.to_string(),
        });
        let failed = decision.failed_rules.iter().map(|one| FailedRule {
            object: &one.object,
            rule: &one.rule,
            error: one.error.to_string(),
        });
        let rejected = decision.rejected.iter().map(|one| Rejected {
            kind: one.output.kind,
            name: &one.output.name,
            reason: one.reason.to_string(),
        });
        let wanted = &decision.wanted;
        let taints = wanted.taints.iter().map(|taint| Taint {
            key: &taint.key,
            value: &taint.value,
            effect: taint.effect.as_str(),
        });
        Self {
            labels: &wanted.labels,
            annotations: &wanted.annotations,
            extended_resources: &wanted.extended_resources,
            taints: taints.collect(),
            matched: &decision.matched,
            failed_rules: unreadable.chain(failed).collect(),
            rejected: rejected.collect(),
        }
    }
}

fn describe(node: &str, decision: &Decision, result: &NodeResult<'_>, rules: &Rules) -> String {
    let total = count(rules.sets.iter().map(|set| set.rules().len()).sum(), "rule");
    let mut text =
        heading(&format!("Node {node}: {} of {total} matched", decision.matched_rules.len()));
    let mut section = |header: &[&str], rows: Vec<Vec<String>>| {
        if !rows.is_empty() {
            text.push('\n');
            text.push_str(&table(header, rows));
        }
    };

    let outputs: Vec<_> = decision.outputs().collect();
    for kind in Kind::ALL {
        // What the rules give comes last, where it stays in view below a worker's many labels.
        let mut of_kind: Vec<_> = outputs.iter().filter(|one| one.kind == kind).collect();
        of_kind.sort_by_key(|one| matches!(one.origin, Origin::Rule { .. }));
        let rows = of_kind
            .iter()
            .map(|one| vec![one.name.clone(), one.value.clone(), one.origin.to_string()]);
        section(&[&kind.to_string().to_uppercase(), "VALUE", "FROM"], rows.collect());
    }
    let is_label = |name: &str| {
        let mut specs = rules.sets.iter().flat_map(|set| set.rules()).map(|rule| rule.spec());
        decision.wanted.labels.get(&nfd_policy::names::with_prefix(name)).is_some()
            || specs.any(|rule| rule.labels.contains_key(name))
    };
    let vars = decision.matched.iter().filter(|(name, _)| !is_label(name));
    section(&["VAR", "VALUE"], vars.map(|(name, value)| vec![name.into(), value.into()]).collect());

    let overridden = decision.overridden.iter().map(|one| {
        let lost = &one.output;
        let name = format!("{} {}", lost.kind, lost.name);
        vec![name, lost.value.clone(), lost.origin.to_string(), one.by.to_string()]
    });
    section(&["OVERRIDDEN", "VALUE", "FROM", "BY"], overridden.collect());
    let rejected = decision.rejected.iter().map(|one| {
        let name = format!("{} {}", one.output.kind, one.output.name);
        vec![name, one.output.origin.to_string(), one.reason.to_string()]
    });
    section(&["REJECTED", "FROM", "REASON"], rejected.collect());
    let failed = result.failed_rules.iter();
    let failed = failed.map(|one| vec![one.rule.into(), one.object.into(), one.error.clone()]);
    section(&["FAILED RULE", "OBJECT", "ERROR"], failed.collect());
    text
}
