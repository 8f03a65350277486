//! Where everything on one node came from, and why the rest is not there.

use std::collections::BTreeSet;
use std::sync::Arc;

use nfd_patcher::NodeState;
use nfd_policy::names::{FEATURE_PREFIX, with_prefix, without_prefix};
use nfd_policy::{Kind, Origin, Output, Report, merge_features};
use nfd_rules::{Evaluation, Explanation, RULE_MATCHED, Rule, Verdict};
use nfd_sources::SourceName;
use serde::Serialize;

use crate::fleet::Node;
use crate::forecast::{Forecast, Outcome};
use crate::{Error, Fleet, HeldEviction, Master, Step, Withheld, WorkerReport};

/// The result of [`Fleet::explain`].
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeExplanation {
    /// The node's name.
    pub node: String,
    /// The master whose config is assumed.
    pub master: Master,
    /// An annotation stops all writes to the node.
    pub paused: bool,
    /// Whether the features are fresh. None if the Node itself is not known.
    pub worker: Option<WorkerReport>,
    /// The NodeFeatures that count, as `namespace/name`.
    pub node_features: Vec<String>,
    /// NodeFeatures that name the node and do not count.
    pub ignored: Vec<String>,
    /// Everything that is asked for or tracked, by kind and name.
    pub items: Vec<Item>,
    /// How to release what the eviction guard holds back.
    pub held_evictions: Vec<HeldEviction>,
    /// The messages of the Events about what NFD took over from someone else.
    pub take_overs: Vec<String>,
    /// The rules, in the order in which they run.
    pub rules: Vec<RuleReport>,
}

/// One label, annotation, extended resource or taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Item {
    /// What it is.
    pub kind: Kind,
    /// Its full name; for a taint, `key:Effect`.
    pub name: String,
    /// The value that is asked for or, if nothing asks, the one on the node.
    pub value: String,
    /// Who asks for it.
    pub origin: Option<Origin>,
    /// For a label of the worker, the source that gave it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<&'static str>,
    /// What has become of it.
    #[serde(flatten)]
    pub state: State,
}

/// What has become of an [`Item`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum State {
    /// It is on the node.
    Set,
    /// It is accepted. Whether the node has it is not known.
    Wanted,
    /// The master has yet to write it or, if nothing asks for it, to remove it.
    Pending {
        /// The value on the node.
        on_node: Option<String>,
        /// Someone else set it, and it will become NFD's.
        takes_over: bool,
    },
    /// The master does not write it or, if nothing asks for it, does not remove it.
    Withheld {
        /// The value on the node.
        on_node: Option<String>,
        /// Why.
        reason: Withheld,
    },
    /// The policy refuses it.
    Rejected {
        /// Why.
        reason: String,
    },
    /// A later output of the same name wins.
    Overridden {
        /// Who gave that one.
        by: Origin,
    },
    /// Someone else set it, and NFD has no part in it.
    Foreign,
}

/// How one rule came out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleReport {
    /// The NodeFeatureRule's name.
    pub object: Arc<str>,
    /// The rule's name.
    pub rule: String,
    /// Whether it matches.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Each expression, with what it wanted and what it met.
    #[serde(flatten)]
    pub terms: Explanation,
}

impl Fleet {
    /// Explains a node, or only the items of one name and the rules that have a part in them.
    ///
    /// The name may lack the default prefix, and a taint's may lack the effect.
    pub fn explain(&self, name: &str, only: Option<&str>) -> Result<NodeExplanation, Error> {
        let (node, config) = (self.node(name)?, &self.master.config);
        let forecast = Forecast::new(self, &self.rules);
        let outcome = forecast.on(name, node);
        let workers_report = node.workers_report(config, name);
        let mut items = items(node, &outcome, workers_report);
        let mut rules = self.run_rules(node);
        let mut take_overs = self.take_overs.clone();
        if let Some(only) = only {
            items.retain(|item| is_named(&item.name, only));
            keep_rules_behind(only, &items, &mut rules);
            if let Some(state) = &node.state {
                items.extend(foreign(state, only, &items));
            }
            take_overs.retain(|message| message.contains(without_prefix(only)));
        }
        let mut held_evictions = forecast.held;
        held_evictions.retain(|held| {
            outcome.steps.iter().any(|step| step.withheld.is_some() && step.is_about(&held.key))
                && items.iter().any(|item| is_named(&item.name, &held.key))
        });
        let object_name = |report: &Report| match &*report.namespace {
            "" => report.name.to_string(),
            namespace => format!("{namespace}/{}", report.name),
        };
        Ok(NodeExplanation {
            node: name.to_owned(),
            master: self.master.clone(),
            paused: node.state.as_ref().is_some_and(NodeState::is_paused),
            worker: (node.state.as_ref())
                .map(|state| self.workers.report(state, workers_report.is_some())),
            node_features: node.reports.iter().map(object_name).collect(),
            ignored: node.ignored.clone(),
            items,
            held_evictions,
            take_overs,
            rules: rules.into_iter().map(|(_, report)| report).collect(),
        })
    }

    fn run_rules(&self, node: &Node) -> Vec<(&Rule, RuleReport)> {
        let features = merge_features(&self.master.config, &node.reports);
        let mut evaluation = Evaluation::new(&features);
        let all = self
            .rules
            .iter()
            .flat_map(|(object, set)| set.rules().iter().map(move |rule| (object.clone(), rule)));
        let reports = all.map(|(object, rule)| {
            let terms = evaluation.explain(rule);
            let verdict = evaluation.run(rule).map(|outputs| outputs.is_some()).into();
            (rule.spec(), RuleReport { object, rule: rule.spec().name.clone(), verdict, terms })
        });
        reports.collect()
    }
}

fn items(node: &Node, Outcome { decision, steps }: &Outcome, worker: Option<&Report>) -> Vec<Item> {
    let item = |Output { kind, name, value, origin, .. }, state| Item {
        source: worker.and_then(|report| source_of(&name, &origin, report)),
        origin: Some(origin),
        kind,
        name,
        value,
        state,
    };
    let settled = if node.state.is_some() { State::Set } else { State::Wanted };
    let wanted = decision.outputs().map(|output| {
        let step = steps.iter().find(|step| step.kind == output.kind && step.name == output.name);
        item(output, step.map_or(settled.clone(), state_of))
    });
    let rejected = (decision.rejected.iter())
        .map(|one| item(one.output.clone(), State::Rejected { reason: one.reason.to_string() }));
    let overridden = (decision.overridden.iter())
        .map(|one| item(one.output.clone(), State::Overridden { by: one.by.clone() }));
    let left_over = steps.iter().filter(|step| step.after.is_none()).map(|step| {
        let value = step.before.as_deref().unwrap_or_default();
        unasked(step.kind, &step.name, value, state_of(step))
    });
    let mut items: Vec<Item> = wanted.chain(left_over).chain(rejected).chain(overridden).collect();
    items.sort_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)));
    items
}

fn state_of(step: &Step) -> State {
    let on_node = step.before.clone();
    match step.withheld {
        Some(reason) => State::Withheld { on_node, reason },
        None => State::Pending { on_node, takes_over: step.takes_over },
    }
}

fn unasked(kind: Kind, name: &str, value: &str, state: State) -> Item {
    Item { kind, name: name.into(), value: value.into(), origin: None, source: None, state }
}

/// What someone else set under that name, unless a wanted item tells of it already.
fn foreign(state: &NodeState, only: &str, known: &[Item]) -> Vec<Item> {
    let is_known = |kind, name: &str| {
        known.iter().any(|item| {
            (item.kind, item.name.as_str()) == (kind, name)
                && !matches!(item.state, State::Rejected { .. } | State::Overridden { .. })
        })
    };
    let all = Kind::ALL.into_iter().flat_map(|kind| {
        state.untracked(kind).iter().map(move |(name, value)| (kind, name, value))
    });
    all.filter(|(kind, name, _)| is_named(name, only) && !is_known(*kind, name))
        .map(|(kind, name, value)| unasked(kind, name, value, State::Foreign))
        .collect()
}

/// A NodeFeature does not record sources. But feature files list their labels in `local.label`,
/// built-in labels are published as `<prefix><source>-…`, and the rest is from custom rules.
fn source_of(label: &str, origin: &Origin, worker: &Report) -> Option<&'static str> {
    let Origin::NodeFeature { namespace, name } = origin else { return None };
    if (namespace, name) != (&worker.namespace, &worker.name) {
        return None;
    }
    let written = if worker.labels.get(label).is_some() { label } else { without_prefix(label) };
    let from_files = worker.features.attributes.get("local.label");
    let source = if from_files.is_some_and(|labels| labels.get(written).is_some()) {
        SourceName::Local
    } else {
        let start = written.strip_prefix(FEATURE_PREFIX).and_then(|name| name.split_once('-'));
        start.and_then(|(source, _)| SourceName::parse(source)).unwrap_or(SourceName::Custom)
    };
    Some(source.as_str())
}

fn is_named(name: &str, asked: &str) -> bool {
    let key = name.split_once(':').map_or(name, |(key, _)| key);
    name == asked || with_prefix(key) == with_prefix(asked)
}

/// Keeps the rules that give or could give the name, and those that they build on.
fn keep_rules_behind(only: &str, items: &[Item], rules: &mut Vec<(&Rule, RuleReport)>) {
    let gives = |(spec, report): &(&Rule, RuleReport)| {
        let maps = [&spec.labels, &spec.annotations, &spec.extended_resources];
        let origin =
            Origin::Rule { object: report.object.clone(), rule: spec.name.as_str().into() };
        maps.iter().flat_map(|map| map.keys()).any(|name| is_named(name, only))
            || spec.taints.iter().any(|one| is_named(&one.name(), only))
            || may_print(&spec.labels_template, only)
            || items.iter().any(|item| item.origin.as_ref() == Some(&origin))
    };
    let mut needed: BTreeSet<&str> = BTreeSet::new();
    rules.reverse();
    rules.retain(|rule @ (spec, _)| {
        let feeds = |name: &&str| {
            spec.labels.contains_key(*name)
                || spec.vars.contains_key(*name)
                || [&spec.labels_template, &spec.vars_template].iter().any(|t| may_print(t, name))
        };
        let keep = gives(rule) || needed.iter().any(feeds);
        if keep {
            let branches = spec.match_any.iter().flat_map(|branch| &branch.match_features);
            let terms = branches.chain(&spec.match_features);
            let on_rules = terms.filter(|term| term.feature.eq_ignore_ascii_case(RULE_MATCHED));
            let tests = on_rules.flat_map(|term| term.match_expressions.iter().flatten());
            needed.extend(tests.map(|(name, _)| name.as_str()));
        }
        keep
    });
    rules.reverse();
}

/// A guess at whether a template can print the name: some text of it starts the name.
fn may_print(template: &str, name: &str) -> bool {
    let words = template.split(|c: char| c.is_whitespace() || "{}=\"%".contains(c));
    words.map(without_prefix).any(|word| word.len() > 1 && without_prefix(name).starts_with(word))
}
