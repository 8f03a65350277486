//! What the master would do next, given a set of rules.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use nfd_controller::{Aim, HeldLoss, HeldTaint, Preview, RuleObject};
use nfd_patcher::{Change, NodeState, Options, SkipReason, Skipped, plan};
use nfd_policy::{Config, Decision, Input, Kind, Wanted, decide_on};
use serde::Serialize;

use crate::ClusterView;
use crate::cluster_view::Node;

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
    /// The loss guard holds back the change that brings this step.
    LossHeld,
    /// The node's worker has yet to report, so the rules that read `rule.matched` wait.
    Unheard,
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EvictionHeld => f.write_str("held back by the eviction guard"),
            Self::LossHeld => f.write_str("held back by the loss guard"),
            Self::Unheard => f.write_str("the node's worker has yet to report"),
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
    /// How many nodes would have got a `NoExecute` taint within the window.
    pub node_count: usize,
    /// The NodeFeatureRule that gives it.
    pub object: Arc<str>,
    /// The value of the object's [`ALLOW_EVICTION`](nfd_policy::names::ALLOW_EVICTION) annotation
    /// that releases it, and keeps what is allowed already.
    pub release: String,
    /// The pool that it would hit too hard, unless that is the whole cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<Arc<str>>,
}

pub(crate) struct Forecast<'a> {
    fleet: &'a ClusterView,
    pub(crate) rules: BTreeMap<Arc<str>, RuleObject>,
    /// None if the Nodes are not known.
    master: Option<Preview>,
}

pub(crate) struct Outcome {
    pub(crate) decision: Decision,
    pub(crate) steps: BTreeSet<Step>,
    pub(crate) features_missing: bool,
}

impl<'a> Forecast<'a> {
    pub(crate) fn new(fleet: &'a ClusterView) -> Self {
        let master = fleet.cluster.clone().map(|cluster| {
            let mut master = Preview::new(fleet.master.config.clone().into(), cluster);
            master.change(fleet.applied.clone(), &[]);
            master
        });
        Self { fleet, rules: fleet.rules.clone(), master }
    }

    pub(crate) fn change(&mut self, apply: Vec<RuleObject>, delete: &[String]) {
        self.rules.extend(apply.iter().map(|object| (object.name.clone(), object.clone())));
        self.rules.retain(|name, _| !delete.iter().any(|deleted| **deleted == **name));
        if let Some(master) = &mut self.master {
            master.change(apply, delete);
        }
    }

    pub(crate) fn held_evictions(&self) -> Vec<HeldEviction> {
        let held = self.master.iter().flat_map(Preview::held_taints);
        held.map(|HeldTaint { key, object, pool, node_count, release, .. }| HeldEviction {
            key,
            node_count,
            object,
            release,
            pool,
        })
        .collect()
    }

    pub(crate) fn held_losses(&self) -> Vec<HeldLoss> {
        self.master.iter().flat_map(Preview::held_losses).collect()
    }

    /// Calls `read` with the node's latest input.
    pub(crate) fn with_input<T>(
        &self,
        name: &str,
        node: &Node,
        read: impl Fn(&Input<'_>) -> T,
    ) -> T {
        let known = self.master.as_ref().and_then(|master| master.with_input(name, &read));
        known.unwrap_or_else(|| read(&self.fleet.plain_input(name, node, &self.rules)))
    }

    pub(crate) fn on(&self, name: &str, node: &Node) -> Outcome {
        let decision = self.with_input(name, node, |input| decide_on(input, |_| ()));
        let aim = self.master.as_ref().and_then(|master| master.aim(name));
        let steps = (node.state.as_ref().zip(aim.as_ref()))
            .map(|(state, aim)| steps(&self.fleet.master.config, state, aim, &decision.wanted));
        let features_missing = aim.is_some_and(|aim| aim.options.features_missing);
        Outcome { steps: steps.unwrap_or_default(), decision, features_missing }
    }
}

/// The master's plan, and what else it would take to reach the latest answer.
fn steps(config: &Config, state: &NodeState, aim: &Aim, latest: &Wanted) -> BTreeSet<Step> {
    let paused = state.is_paused().then_some(Withheld::Paused);
    let state = &state.resumed();
    let planned = plan(config, state, &aim.wanted, &aim.options);
    let mut unhindered = Options::default();
    unhindered.has_reported = aim.options.has_reported;
    let whole = plan(config, state, latest, &unhindered);

    let why_not = |change: &Change| {
        let is_aimed_at = aim.wanted.get(change.kind, &change.name) == change.after.as_deref();
        match aim {
            _ if aim.options.features_missing && (is_aimed_at || aim.is_unheard) => {
                Withheld::FeaturesMissing
            }
            _ if is_aimed_at => Withheld::EvictionHeld,
            Aim { is_unheard: true, .. } => Withheld::Unheard,
            _ => Withheld::LossHeld,
        }
    };
    let step = |change: &Change, withheld: Option<Withheld>| Step {
        kind: change.kind,
        name: change.name.clone(),
        before: change.before.clone(),
        after: change.after.clone(),
        takes_over: change.takes_over,
        withheld: paused.or(withheld),
    };
    let taken = planned.changes.iter().map(|change| step(change, None));
    let held = whole.changes.iter().filter(|change| planned.changes.binary_search(change).is_err());
    let held = held.map(|change| step(change, Some(why_not(change))));
    let refused = whole.skipped.into_iter().map(|Skipped { kind, name, reason, .. }| {
        let theirs = if kind == Kind::Annotation { None } else { state.untracked(kind).get(&name) };
        let why = if reason == SkipReason::Foreign {
            Withheld::Foreign
        } else {
            Withheld::AnnotationsFull
        };
        Step {
            before: state.tracked(kind).get(&name).or(theirs).map(str::to_owned),
            after: latest.get(kind, &name).map(str::to_owned),
            takes_over: false,
            withheld: paused.or(Some(why)),
            kind,
            name,
        }
    });
    taken.chain(held).chain(refused).collect()
}
