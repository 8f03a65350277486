//! Where everything on one node came from, and why the rest is not there.

use std::collections::BTreeSet;
use std::sync::Arc;

use nfd_patcher::NodeState;
use nfd_policy::names::{FEATURE_PREFIX, with_prefix, without_prefix};
use nfd_policy::{FeatureReport, Input, Kind, Origin, Output, mention};
use nfd_rules::{Evaluation, Explanation, RULE_MATCHED, Rule, Verdict};
use nfd_sources::SourceName;
use serde::Serialize;

use crate::cluster_view::Node;
use crate::forecast::{Forecast, Outcome};
use crate::name_query::NameQuery;
use crate::{
    ClusterView, Error, HeldEviction, HeldLoss, Hint, Master, Step, Withheld, WorkerReport,
};

/// The result of [`ClusterView::explain`].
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
    /// What the loss guard holds back, and how to release it.
    pub held_losses: Vec<HeldLoss>,
    /// The messages of the Events about what NFD took over from someone else.
    pub take_overs: Vec<String>,
    /// The rules, in the order in which they run.
    pub rules: Vec<RuleReport>,
    /// The value that was asked about, if no item has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missing_value: Option<String>,
    /// Why a built-in label that was asked about is not published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<Hint>,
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
    /// It is a rule's taint that the worker's pods do not tolerate, so it may never clear.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub blocks_worker: bool,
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
    /// The generation of the last good version that runs in its place, since it fails.
    #[serde(rename = "lastGoodGeneration", skip_serializing_if = "Option::is_none")]
    pub last_good_generation: Option<i64>,
}

impl ClusterView {
    /// Explains a node, or only the items of one name and the rules that have a part in them.
    ///
    /// The name may lack the default prefix, and a taint's may lack the effect. It may have a value,
    /// as in `key=value` and `key=value:Effect`.
    pub fn explain(&self, name: &str, only: Option<&str>) -> Result<NodeExplanation, Error> {
        let (node, config) = (self.node(name)?, &self.master.config);
        let asked = only.map(NameQuery::parse);
        let only = asked.as_ref().map(|asked| asked.name.as_str());
        let forecast = Forecast::new(self);
        let outcome = forecast.on(name, node);
        let workers_report = node.workers_report(config, name);
        let mut items = items(node, &outcome, workers_report);
        for taint in &outcome.decision.wanted.taints {
            let is_it = |item: &&mut Item| item.kind == Kind::Taint && item.name == taint.name();
            if self.workers.are_known()
                && self.workers.blocked_by(taint, name)
                && let Some(item) = items.iter_mut().find(is_it)
            {
                item.blocks_worker = true;
            }
        }
        let rules = forecast.with_input(name, node, |input| match only {
            None => run_rules(input).into_iter().map(|(_, report)| report).collect(),
            Some(only) => {
                let items = items.iter().filter(|item| is_named(&item.name, only));
                let origins = Vec::from_iter(items.filter_map(|item| item.origin.clone()));
                rules_behind(input, only, &origins)
            }
        });
        let mut take_overs = self.take_overs.clone();
        if let Some(only) = only {
            items.retain(|item| is_named(&item.name, only));
            if let Some(state) = &node.state {
                items.extend(foreign(state, only, &items));
            }
            take_overs.retain(|message| message.contains(without_prefix(only)));
        }
        let mut held_evictions = forecast.held_evictions();
        held_evictions.retain(|held| {
            outcome.steps.iter().any(|step| step.withheld.is_some() && step.is_about(&held.key))
                && items.iter().any(|item| is_named(&item.name, &held.key))
        });
        let is_held =
            |item: &Item| matches!(item.state, State::Withheld { reason: Withheld::LossHeld, .. });
        let held_losses =
            if items.iter().any(is_held) { forecast.held_losses() } else { Vec::new() };
        let object_name = |report: &FeatureReport| match &*report.namespace {
            "" => report.name.to_string(),
            namespace => format!("{namespace}/{}", report.name),
        };
        let value = asked.as_ref().and_then(|asked| asked.value.clone());
        let missing_value = value.filter(|value| items.iter().all(|item| item.value != *value));
        let is_given = items.iter().any(|item| item.origin.is_some());
        let hint = match only {
            Some(only) if !is_given => self.hint(node, &with_prefix(only)),
            _ => None,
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
            held_losses,
            take_overs,
            rules,
            missing_value,
            hint,
        })
    }
}

fn run_rules<'a>(input: &Input<'a>) -> Vec<(&'a Rule, RuleReport)> {
    let features = input.features();
    let mut evaluation = Evaluation::of_objects(&features, input.rule_sets.len());
    let mut reports = Vec::new();
    for set in &input.rule_sets {
        evaluation.begin_object(set.rules().len());
        for (position, rule) in set.rules().iter().enumerate() {
            let terms = evaluation.explain(rule);
            let result = evaluation.run(rule);
            let mut stand_ins = input
                .stand_ins
                .iter()
                .filter(|one| result.is_err() && one.is_for(set.name(), position));
            let last_good = stand_ins.find(|one| evaluation.run_instead(one.rule()).is_ok());
            let report = RuleReport {
                object: set.name().clone(),
                rule: rule.spec().name.clone(),
                last_good_generation: last_good.map(|one| one.generation),
                verdict: result.map(|outputs| outputs.is_some()).into(),
                terms,
            };
            reports.push((rule.spec(), report));
        }
    }
    reports
}

fn items(
    node: &Node,
    Outcome { decision, steps, .. }: &Outcome,
    worker: Option<&FeatureReport>,
) -> Vec<Item> {
    let item = |Output { kind, name, value, origin, .. }, state| Item {
        source: worker.and_then(|report| source_of(&name, &origin, report)),
        origin: Some(origin),
        blocks_worker: false,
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
    // A held change can leave the master giving what the latest answer does not.
    let is_asked = |step: &Step| {
        step.after.is_some()
            && decision.outputs().any(|one| (one.kind, &one.name) == (step.kind, &step.name))
    };
    let left_over = steps.iter().filter(|step| !is_asked(step)).map(|step| {
        let value = step.after.as_deref().or(step.before.as_deref()).unwrap_or_default();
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
    Item {
        kind,
        name: name.into(),
        value: value.into(),
        origin: None,
        source: None,
        blocks_worker: false,
        state,
    }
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
fn source_of(label: &str, origin: &Origin, worker: &FeatureReport) -> Option<&'static str> {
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

/// The rules that could give a name or are among the `origins` that do, and those that they build
/// on. The input's rule objects must be in name order.
pub fn rules_behind(input: &Input<'_>, only: &str, origins: &[Origin]) -> Vec<RuleReport> {
    let mut rules = run_rules(input);
    let gives = |(spec, report): &(&Rule, RuleReport)| {
        let maps = [&spec.labels, &spec.annotations, &spec.extended_resources];
        let origin =
            Origin::Rule { object: report.object.clone(), rule: spec.name.as_str().into() };
        maps.iter().flat_map(|map| map.keys()).any(|name| is_named(name, only))
            || spec.taints.iter().any(|one| is_named(&one.name(), only))
            || mention(spec, only).is_some()
            || origins.contains(&origin)
    };
    let mut needed: BTreeSet<&str> = BTreeSet::new();
    rules.reverse();
    rules.retain(|rule @ (spec, _)| {
        let feeds = |name: &&str| mention(spec, name).is_some();
        let keep = gives(rule) || needed.iter().any(feeds);
        if keep {
            let on_rules =
                spec.terms().filter(|term| term.feature.eq_ignore_ascii_case(RULE_MATCHED));
            let tests = on_rules.flat_map(|term| term.match_expressions.iter().flatten());
            needed.extend(tests.map(|(name, _)| name.as_str()));
        }
        keep
    });
    rules.into_iter().rev().map(|(_, report)| report).collect()
}
