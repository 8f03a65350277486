//! `explain`: where everything on a node came from, and why the rest is not there.

use std::path::PathBuf;

use nfd_inspect::{
    ClusterView, Item, MasterChoice, NodeExplanation, RuleReport, State, WorkerPod, WorkerReport,
    WorkloadKind,
};
use nfd_policy::Kind;
use nfd_policy::names::PAUSED;
use nfd_rules::{Actual, COUNT, TermReport, Verdict};
use nfd_terminal::{Format, Outcome, count, heading, table};

use crate::cluster::ClusterArgs;
use crate::facts::{self, FactArgs};
use crate::input::{self, RuleArgs};
use crate::phrases::{lines, loss_lines, pairs, paragraphs, release_lines, some_of, spell};
use crate::{Error, explain_pod};

/// The flags of `explain`.
#[derive(clap::Args)]
pub struct Args {
    /// The node; or pod/NAME, or a workload such as ds/NAME
    node: String,
    /// Only this label, annotation, resource or taint, as KEY or KEY=VALUE; the default prefix may be left out
    label: Option<String>,
    /// A file or folder with NodeFeatureRules to take as applied, or - for standard input
    #[arg(short = 'f', long = "nodefeaturerule-file", alias = "filename", value_name = "PATH")]
    rule_paths: Vec<PathBuf>,
    /// Read no cluster, but this file or folder with NodeFeatures, the output of `nfd export features` or snapshots. After pod/NAME, its namespace
    #[arg(short = 'n', long = "nodefeature-file", value_name = "PATH")]
    feature_paths: Vec<PathBuf>,
    /// The namespace of the pod or workload [default: that of the context]
    #[arg(long, value_name = "NAMESPACE", conflicts_with = "feature_paths")]
    namespace: Option<String>,
    #[command(flatten)]
    facts: FactArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    master: MasterChoice,
}

/// Runs the command.
pub fn run(args: Args, format: Format) -> Result<Outcome, Error> {
    let Args { node, label, rule_paths, feature_paths, namespace, facts, cluster, master } = args;
    let node = match node.split_once('/') {
        Some(("node" | "nodes" | "no", name)) => name.to_owned(),
        // A node that comes from a file may be named after its path.
        Some((kind, _))
            if feature_paths.is_empty()
                || WorkloadKind::parse(kind).is_some() && rule_paths.is_empty() =>
        {
            if label.is_some() || !rule_paths.is_empty() {
                return Err(Error::OnlyForNodes(if label.is_some() { "a label" } else { "-f" }));
            }
            // To everyone who knows kubectl, -n after a pod is its namespace.
            let namespace = namespace.or(feature_paths.last().map(|it| it.display().to_string()));
            return explain_pod::run(&node, namespace.as_deref(), &cluster, format);
        }
        _ => node,
    };
    input::stdin_once(&rule_paths, &feature_paths)?;
    let mut apply = Vec::new();
    if !rule_paths.is_empty() {
        let rules = RuleArgs { rule_paths }.load()?;
        if !rules.groups.is_empty() {
            nfd_terminal::warn("NodeFeatureGroups are left out; dryrun and diff take them");
        }
        apply = rules.sets;
    }
    let fleet = if feature_paths.is_empty() {
        cluster.read(&master, async |reader| reader.node(&node, apply).await)?
    } else {
        let (nodes, _) = input::nodes(&feature_paths)?;
        let known = some_of(&nodes.iter().map(|one| &one.name).collect::<Vec<_>>());
        let found = nodes.into_iter().find(|one| one.name == node);
        let found = found.ok_or_else(|| Error::NodeNotInFiles { node: node.clone(), known })?;
        let mut fleet = ClusterView::offline(master.offline()?, &node, found.reports);
        let facts = facts.facts();
        facts::warn_if_unknown(&facts, &apply);
        fleet.assume(&facts);
        fleet.apply(apply);
        fleet.warnings().iter().for_each(nfd_terminal::warn);
        fleet
    };
    let explanation = fleet.explain(&node, label.as_deref())?;
    nfd_terminal::report(format, &explanation, || describe(&explanation, label.as_deref()))?;
    Ok(Outcome::Fine)
}

fn describe(all: &NodeExplanation, label: Option<&str>) -> String {
    let mut facts = vec![format!("Master config: {}", all.master)];
    if label.is_none() && !all.node_features.is_empty() {
        facts.push(format!("NodeFeatures: {}", all.node_features.join(", ")));
    }
    facts.extend(all.ignored.iter().map(|why| format!("Ignored: {why}")));
    facts.extend(all.worker.iter().flat_map(staleness));
    if all.paused {
        facts.push("Paused: NFD writes nothing to this node. To resume:".into());
        facts.push(format!("  kubectl annotate node {} {PAUSED}-", all.node));
    }
    facts.extend(all.held_evictions.iter().flat_map(release_lines));
    facts.extend(all.held_losses.iter().flat_map(loss_lines));
    facts.extend(all.items.iter().filter(|item| item.blocks_worker).map(|item| {
        let taint = spell(item.kind, &item.name, &item.value);
        format!("The worker does not tolerate {taint}. Where that keeps it off the node, the taint can never clear.")
    }));
    facts.extend(all.take_overs.iter().map(|message| format!("Event TookOver: {message}")));

    let mut blocks = vec![heading(&format!("Node {}", all.node)) + &lines(facts)];
    blocks.extend(Kind::ALL.map(|kind| items(kind, &all.items)));
    if let Some(label) = label
        && all.items.is_empty()
    {
        let unmatched =
            if all.rules.is_empty() { "NodeFeature or rule" } else { "rule that matches" };
        blocks.push(lines([format!("No {unmatched} gives {label}.")]));
    }
    let mut remarks = Vec::new();
    if let Some(value) = &all.missing_value
        && !all.items.is_empty()
    {
        remarks.push(format!("Nothing gives it the value {value:?}."));
    }
    remarks.extend(all.hint.iter().map(|hint| hint.message.clone()));
    blocks.push(lines(remarks));
    // Why a rule matched is of interest only to someone who asks for its label.
    blocks.push(all.rules.iter().map(|report| rule(report, label.is_some())).collect());
    paragraphs(blocks)
}

fn staleness(worker: &WorkerReport) -> Vec<String> {
    let pod = match &worker.pod {
        WorkerPod::Absent => Some("no worker pod is on this node".to_owned()),
        WorkerPod::NotRunning { name, reason } => Some(format!("worker pod {name} is {reason}")),
        _ => None,
    };
    let object = (!worker.has_object).then(|| "the worker's NodeFeature is missing".to_owned());
    let causes: Vec<String> = object.into_iter().chain(pod).collect();
    if causes.is_empty() {
        return causes;
    }
    let taints = worker.blocking_taints.iter();
    let taints = taints.map(|taint| format!("  taint {taint} may keep the worker off"));
    [format!("Stale features: {}", causes.join(", and "))].into_iter().chain(taints).collect()
}

fn items(kind: Kind, all: &[Item]) -> String {
    let rows = all.iter().filter(|item| item.kind == kind).map(|item| {
        let from = match (&item.origin, item.source, &item.state) {
            (_, Some(source), _) => format!("worker, source {source}"),
            (Some(origin), ..) => origin.to_string(),
            (None, _, State::Foreign) => "someone else".into(),
            (None, ..) => "NFD, earlier".into(),
        };
        [spell(kind, &item.name, &item.value), from, state(item)]
    });
    let rows: Vec<_> = rows.collect();
    if rows.is_empty() {
        return String::new();
    }
    table(&[&kind.to_string().to_uppercase(), "FROM", "STATE"], rows)
}

fn state(item: &Item) -> String {
    let has = |value: &Option<String>| {
        value.as_ref().map(|value| format!("; the node has {value:?}")).unwrap_or_default()
    };
    match (&item.state, item.origin.is_some()) {
        (State::Set, _) => "set".into(),
        (State::Pending { on_node: Some(value), .. }, false) if *value == item.value => {
            "to be removed".into()
        }
        (State::Pending { on_node, takes_over: true }, _) => {
            format!("to be taken over from someone else{}", has(on_node))
        }
        (State::Pending { on_node, .. }, _) => format!("to be set{}", has(on_node)),
        (State::Withheld { reason, .. }, false) => format!("kept: {reason}"),
        (State::Withheld { reason, on_node }, _) => format!("not set: {reason}{}", has(on_node)),
        (State::Rejected { reason }, _) => format!("rejected: {reason}"),
        (State::Overridden { by }, _) => format!("overridden by {by}"),
        (State::Foreign, _) => "not NFD's".into(),
        _ => "wanted".into(),
    }
}

/// How a rule came out, term by term.
pub fn rule(report: &RuleReport, with_matching_terms: bool) -> String {
    let verdict = match &report.verdict {
        Verdict::Holds => "matches".into(),
        Verdict::Misses => "does not match".into(),
        Verdict::Fails(cause) => format!("fails: {cause}"),
    };
    let mut text = heading(&format!("Rule {:?} of {} {verdict}", report.rule, report.object));
    if let Some(generation) = report.last_good_generation {
        text += &lines([format!(
            "  Generation {generation} of it stays in force. To end that, mend it: kubectl edit nfr {}",
            report.object
        )]);
    }
    if with_matching_terms || report.verdict != Verdict::Holds {
        let all = &report.terms;
        text.extend(all.match_features.iter().map(|one| term(one, "  ")));
        for (index, branch) in all.match_any.iter().enumerate() {
            text += &format!("  matchAny[{index}]\n");
            text.extend(branch.iter().map(|one| term(one, "    ")));
        }
    }
    text
}

fn term(term: &TermReport, indent: &str) -> String {
    let but = |similar: &Option<String>| {
        similar.as_ref().map(|name| format!(", but there is {name}")).unwrap_or_default()
    };
    let subject = match (&term.instance, term.instance_count) {
        _ if !term.exists => format!(": the node lacks this feature{}", but(&term.similar)),
        (Some(instance), Some(total)) => {
            let which = if term.verdict == Verdict::Holds { "one" } else { "closest" };
            format!(", {which} of {}: {}", count(total, "instance"), pairs(instance.view()))
        }
        (None, Some(0)) => ": no instances".into(),
        _ => String::new(),
    };
    let expressions = term.expressions.iter().map(|one| {
        let actual = match &one.actual {
            Actual::Value(value) => format!("is {value:?}"),
            Actual::Flag => "is present".into(),
            Actual::Count(count) => format!("has {count}"),
            _ => format!("is missing{}", but(&one.similar)),
        };
        (&one.verdict, one.key.as_str(), &one.wanted, actual)
    });
    let name = term.name.iter().map(|one| {
        let found = if one.found.is_empty() { "none".into() } else { some_of(&one.found) };
        (&one.verdict, "(a name)", &one.wanted, format!("found {found}"))
    });
    let rows = expressions.chain(name).filter(|(verdict, ..)| term.shows(verdict));
    let rows = rows.map(|(verdict, key, wanted, actual)| {
        let (mark, actual) = match verdict {
            Verdict::Holds => ("ok", actual),
            Verdict::Misses => ("MISS", actual),
            Verdict::Fails(cause) => ("FAIL", format!("{actual}: {cause}")),
        };
        let (wanted, actual) = match key {
            COUNT => (format!("wants {}, {actual}", wanted.in_words()), String::new()),
            _ => (format!("wants {wanted}"), actual),
        };
        [format!("{indent}  {mark:4}  {key}"), wanted, actual]
    });
    lines([format!("{indent}{}{subject}", term.feature)]) + &table(&[], rows)
}
