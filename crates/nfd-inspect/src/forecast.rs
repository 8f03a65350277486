//! What the master would do next, given a set of rules.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use nfd_patcher::{NodeState, Options, SkipReason, plan};
use nfd_policy::{Decision, Kind, held_evictions};
use nfd_rules::Effect;
use serde::Serialize;

use crate::Fleet;
use crate::fleet::{Node, RuleSets};

/// One item that differs between a Node and what is wanted on it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Step {
    /// What it is.
    pub kind: Kind,
    /// Its full name; for a taint, `key:Effect`.
    pub name: String,
    /// Its value now. That of someone else's annotation is not known.
    pub before: Option<String>,
    /// The wanted value, or none for a removal.
    pub after: Option<String>,
    /// Someone else set it, and it would become NFD's.
    pub takes_over: bool,
    /// Why the master does not take this step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Withheld>,
}

/// Why the master leaves an item as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Withheld {
    /// The eviction guard holds the taint back.
    EvictionHeld,
    /// An annotation on the Node stops all writes.
    Paused,
    /// A NodeFeature is gone or unreadable, so nothing is removed and nothing evicted.
    FeaturesMissing,
    /// Someone else set it, and overwriting is not allowed.
    Foreign,
    /// The Node's annotations are full.
    AnnotationsFull,
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EvictionHeld => f.write_str("held back by the eviction guard"),
            Self::Paused => f.write_str("the node is paused"),
            Self::FeaturesMissing => f.write_str("the master waits for the node's features"),
            Self::Foreign => SkipReason::Foreign.fmt(f),
            Self::AnnotationsFull => SkipReason::AnnotationsFull.fmt(f),
        }
    }
}

/// A `NoExecute` taint of one rule object that the eviction guard holds back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HeldEviction {
    /// The taint's key.
    pub key: String,
    /// How many nodes would newly get it.
    pub node_count: usize,
    /// The NodeFeatureRule that gives it.
    pub object: Arc<str>,
    /// The value of the object's [`ALLOW_EVICTION`](nfd_policy::names::ALLOW_EVICTION) annotation
    /// that releases it, and keeps what is allowed already.
    pub release: String,
}

pub(crate) struct Forecast<'a> {
    fleet: &'a Fleet,
    rules: &'a RuleSets,
    pub(crate) held: Vec<HeldEviction>,
}

pub(crate) struct Outcome {
    pub(crate) decision: Decision,
    pub(crate) steps: BTreeSet<Step>,
}

/// The key and the rule object of each taint that the guard has a say in.
pub(crate) fn guarded_evictions(
    state: &NodeState,
    decision: &Decision,
    rules: &RuleSets,
) -> Vec<(String, Arc<str>)> {
    let guarded = decision.guarded_taints(|object| rules.get(object).map(|set| &**set));
    let new = guarded
        .filter(|(taint, _)| state.new_evictions(&decision.wanted).any(|new| new.same(taint)));
    new.map(|(taint, object)| (taint.key.clone(), object.clone())).collect()
}

impl<'a> Forecast<'a> {
    pub(crate) fn new(fleet: &'a Fleet, rules: &'a RuleSets) -> Self {
        let config = &fleet.master.config;
        let mut evictions = Vec::new();
        let mut specs = rules.values().flat_map(|set| set.rules()).map(|rule| rule.spec());
        let can_evict =
            specs.any(|rule| rule.taints.iter().any(|one| one.effect == Effect::NoExecute));
        for (name, node) in
            fleet.nodes.iter().filter(|(_, node)| can_evict && !node.features_missing)
        {
            if let Some(state) = &node.state {
                evictions.extend(guarded_evictions(
                    state,
                    &node.decide(config, name, rules),
                    rules,
                ));
            }
        }
        let keys = evictions.iter().map(|(key, _)| key.as_str());
        let unknown = fleet.nodes.values().filter(|node| node.features_missing).count();
        let counts = held_evictions(config, fleet.nodes.len(), unknown, keys);
        let held = BTreeSet::from_iter(evictions).into_iter().filter_map(|(key, object)| {
            let allowed = rules.get(&object)?.allowed_evictions().iter().filter(|k| !k.is_empty());
            let release = allowed.chain([&key]).cloned().collect::<Vec<_>>().join(",");
            Some(HeldEviction { node_count: *counts.get(&key)?, key, object, release })
        });
        Self { fleet, rules, held: held.collect() }
    }

    pub(crate) fn on(&self, name: &str, node: &Node) -> Outcome {
        let decision = node.decide(&self.fleet.master.config, name, self.rules);
        let steps = node.state.as_ref().map(|state| self.steps(node, state, &decision));
        Outcome { steps: steps.unwrap_or_default(), decision }
    }

    fn steps(&self, node: &Node, state: &NodeState, decision: &Decision) -> BTreeSet<Step> {
        let config = &self.fleet.master.config;
        let paused = state.is_paused().then_some(Withheld::Paused);
        let resumed = paused.map(|_| state.resumed());
        let state = resumed.as_ref().unwrap_or(state);

        let mut options = Options::default();
        options.features_missing = node.features_missing;
        options.held_evictions = (guarded_evictions(state, decision, self.rules).into_iter())
            .filter_map(|(key, _)| self.held.iter().any(|held| held.key == key).then_some(key))
            .collect();
        let planned = plan(config, state, &decision.wanted, &options);

        let mut changes = planned.changes;
        if node.features_missing {
            let unhindered = plan(config, state, &decision.wanted, &Options::default());
            changes.extend(unhindered.changes.into_iter().filter(|one| one.after.is_none()));
        }
        let waits = node.features_missing.then_some(Withheld::FeaturesMissing);
        let changes = changes.into_iter().map(|change| Step {
            withheld: paused.or(waits.filter(|_| change.after.is_none())),
            kind: change.kind,
            name: change.name,
            before: change.before,
            after: change.after,
            takes_over: change.takes_over,
        });
        let skipped = planned.skipped.into_iter().map(|skipped| {
            let (kind, name) = (skipped.kind, skipped.name);
            let theirs = state.untracked(kind).get(&name).filter(|_| kind != Kind::Annotation);
            let wanted = decision.outputs().find(|one| one.kind == kind && one.name == name);
            Step {
                before: state.tracked(kind).get(&name).or(theirs).map(str::to_owned),
                after: wanted.map(|output| output.value),
                takes_over: false,
                withheld: paused.or(Some(match skipped.reason {
                    SkipReason::Held => waits.unwrap_or(Withheld::EvictionHeld),
                    SkipReason::Foreign => Withheld::Foreign,
                    _ => Withheld::AnnotationsFull,
                })),
                kind,
                name,
            }
        });
        changes.chain(skipped).collect()
    }
}
