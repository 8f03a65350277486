//! `dryrun`: what a master with its default config and taints on would give a node.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nfd_features::AttributeSet;
use nfd_lint::{NodeReports, Rules};
use nfd_policy::{Decision, Kind, Membership, Origin, memberships};
use nfd_terminal::{Format, Outcome, count, heading, table};
use serde::Serialize;

use crate::facts::{self, FactArgs};
use crate::input::{self, RuleArgs};
use crate::{Error, findings};

/// The flags of `dryrun`.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    rules: RuleArgs,
    /// Files or folders with NodeFeatures, the output of `nfd export features` or snapshots, or - for standard input
    #[arg(short = 'n', long = "nodefeature-file", value_name = "PATH", required = true, num_args = 1..)]
    feature_paths: Vec<PathBuf>,
    #[command(flatten)]
    facts: FactArgs,
}

/// Runs the command.
pub fn run(args: &Args, format: Format) -> Result<Outcome, Error> {
    input::stdin_once(&args.rules.rule_paths, &args.feature_paths)?;
    let rules = args.rules.load()?;
    let (mut nodes, some_left_out) = input::nodes(&args.feature_paths)?;
    let facts = args.facts.facts();
    nodes.iter_mut().for_each(|node| node.facts = facts.clone());
    let groups = rules.groups.iter().map(|group| &group.rules);
    facts::warn_if_unknown(&facts, rules.sets.iter().chain(groups));
    let outcome = run_on(&rules, &nodes, format)?;
    Ok(if some_left_out { Outcome::Finding } else { outcome })
}

/// Decides for each node and prints the result. A failed rule or a rejected output is a finding.
pub fn run_on(rules: &Rules, nodes: &[NodeReports], format: Format) -> Result<Outcome, Error> {
    let decisions: Vec<(&str, Decision)> =
        (nodes.iter()).map(|node| (&*node.name, node.decide(&rules.sets))).collect();
    let results: BTreeMap<_, _> = decisions
        .iter()
        .zip(nodes)
        .map(|((name, decision), node)| {
            (*name, NodeResult::new(decision, groups(rules, node), rules))
        })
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

/// How the node fares in each group, by `namespace/name` or by the name alone.
fn groups(rules: &Rules, node: &NodeReports) -> BTreeMap<String, Membership> {
    let sets = Vec::from_iter(rules.groups.iter().map(|group| &group.rules));
    let names = rules.groups.iter().map(|group| match &group.namespace {
        Some(namespace) => format!("{namespace}/{}", group.rules.name()),
        None => group.rules.name().to_string(),
    });
    names.zip(memberships(&node.input(&node.config(), &[]), &sets)).collect()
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
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    groups: BTreeMap<String, bool>,
    failed_rules: Vec<FailedRule>,
    rejected: Vec<Rejected>,
}

#[derive(Serialize)]
struct Taint<'a> {
    key: &'a str,
    value: &'a str,
    effect: &'a str,
}

/// A rule that failed or could not be read.
#[derive(Serialize)]
pub struct FailedRule {
    pub object: String,
    pub rule: String,
    pub error: String,
}

impl From<&nfd_policy::FailedRule> for FailedRule {
    fn from(failed: &nfd_policy::FailedRule) -> Self {
        let (object, rule) = (failed.object.to_string(), failed.rule.to_string());
        Self { object, rule, error: failed.error.to_string() }
    }
}

/// An output that the master refuses.
#[derive(Serialize)]
pub struct Rejected {
    pub kind: Kind,
    pub name: String,
    pub reason: String,
}

impl From<&nfd_policy::Rejected> for Rejected {
    fn from(nfd_policy::Rejected { output, reason, .. }: &nfd_policy::Rejected) -> Self {
        Self { kind: output.kind, name: output.name.clone(), reason: reason.to_string() }
    }
}

impl<'a> NodeResult<'a> {
    fn new(decision: &'a Decision, groups: BTreeMap<String, Membership>, rules: &Rules) -> Self {
        let unreadable = findings::errors(&rules.findings).map(|finding| FailedRule {
            object: finding.object.clone().unwrap_or_default(),
            rule: finding.rule.clone().unwrap_or_default(),
            error: finding.to_string(),
        });
        let failed = decision.failed_rules.iter();
        let failed = failed.chain(groups.values().flat_map(|one| &one.failure));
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
            failed_rules: unreadable.chain(failed.map(FailedRule::from)).collect(),
            rejected: decision.rejected.iter().map(Rejected::from).collect(),
            groups: groups.into_iter().map(|(name, one)| (name, one.is_member)).collect(),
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

    let groups = (result.groups.iter())
        .map(|(name, is_member)| vec![name.clone(), if *is_member { "yes" } else { "no" }.into()]);
    section(&["GROUP", "MEMBER"], groups.collect());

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
    let failed = failed.map(|one| vec![one.rule.clone(), one.object.clone(), one.error.clone()]);
    section(&["FAILED RULE", "OBJECT", "ERROR"], failed.collect());
    text
}
