//! What a node should have, and the account of how that came about.

use std::fmt;
use std::sync::Arc;

use nfd_features::{AttributeSet, FeatureName};
use nfd_rules::{Outputs, RuleError, Taint};
use serde::Serialize;

use crate::{Kind, Reason};

/// What NFD wants on one node, under final names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Wanted {
    /// Labels.
    pub labels: AttributeSet,
    /// Annotations, without the tracking ones.
    pub annotations: AttributeSet,
    /// Extended resources, with their quantities as written.
    pub extended_resources: AttributeSet,
    /// Taints, sorted, at most one per key and effect.
    pub taints: Vec<Taint>,
    /// The taints' names in the order of the rules, or nothing if that is the order above.
    pub taint_order: Box<[String]>,
    /// Some rule looks at a feature that the node lacks, so more features could give other values.
    pub lacks_features: bool,
}

impl Wanted {
    /// The value of one item. A taint's name is `key:Effect`.
    pub fn get(&self, kind: Kind, name: &str) -> Option<&str> {
        match kind {
            Kind::Label => self.labels.get(name),
            Kind::Annotation => self.annotations.get(name),
            Kind::ExtendedResource => self.extended_resources.get(name),
            Kind::Taint => self.taints.iter().find(|one| one.name() == name).map(|one| &*one.value),
        }
    }
}

/// Who asked for an output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
#[non_exhaustive]
pub enum Origin {
    /// The labels of a NodeFeature.
    NodeFeature {
        /// The object's namespace.
        namespace: Arc<str>,
        /// The object's name.
        name: Arc<str>,
    },
    /// A rule.
    Rule {
        /// The NodeFeatureRule's name.
        object: Arc<str>,
        /// The rule's name.
        rule: Arc<str>,
    },
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeFeature { namespace, name } => write!(f, "NodeFeature {namespace}/{name}"),
            Self::Rule { object, rule } => write!(f, "rule {rule:?} of {object}"),
        }
    }
}

/// One thing that a NodeFeature or rule asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Output {
    /// What it is.
    pub kind: Kind,
    /// Its final name.
    pub name: String,
    /// Its value.
    pub value: String,
    /// Who asked.
    pub origin: Origin,
}

/// An output that the policy refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    /// The output.
    pub output: Output,
    /// Why.
    pub reason: Reason,
}

/// An output that lost to a later one of the same name and another value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overridden {
    /// The output that lost.
    pub output: Output,
    /// Who gave the one that won.
    pub by: Origin,
}

/// A rule that gave no answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailedRule {
    /// The NodeFeatureRule's name.
    pub object: Arc<str>,
    /// The rule's name.
    pub rule: Arc<str>,
    /// Why.
    pub error: RuleError,
    /// The rule's position in its object.
    pub position: usize,
    /// The generation of the [`StandIn`](crate::StandIn) that ran instead, if one did.
    pub stand_in: Option<i64>,
}

/// A rule that matched, and what later rules see of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MatchedRule {
    /// The NodeFeatureRule's name.
    pub object: Arc<str>,
    /// The rule's position in its object.
    pub position: usize,
    /// The generation of the [`StandIn`](crate::StandIn) that matched in its place, if one did.
    pub stand_in: Option<i64>,
    /// What it gave.
    pub outputs: Outputs,
}

/// The result of [`decide`](crate::decide).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// What the node should have.
    pub wanted: Wanted,
    /// The final `rule.matched` feature.
    pub matched: AttributeSet,
    /// The rules that matched, in order.
    pub matched_rules: Vec<Origin>,
    /// More about each of `matched_rules`.
    pub matches: Vec<MatchedRule>,
    /// The rules that failed, in order.
    pub failed_rules: Vec<FailedRule>,
    /// What was asked for and refused.
    pub rejected: Vec<Rejected>,
    /// What was asked for and replaced.
    pub overridden: Vec<Overridden>,
    /// The features that `@` values looked at. Only these and what the rules read can change the
    /// decision.
    pub referenced: Vec<FeatureName>,
    /// Rules give the node more than its share of `limits.bytesPerFleet` in the largest fleets.
    pub depends_on_fleet_size: bool,
    /// Rules that look in `node.label` for a label which NFD gives, and so do not find it.
    pub tracked_reads: Vec<(Origin, String)>,
    /// One entry per wanted item, in the order of `outputs`.
    pub(crate) origins: Vec<Origin>,
}

impl Decision {
    /// Every wanted item with its origin, by kind and then by name.
    pub fn outputs(&self) -> impl Iterator<Item = Output> {
        let wanted = &self.wanted;
        let maps = [&wanted.labels, &wanted.annotations, &wanted.extended_resources];
        let pairs = Kind::ALL.into_iter().zip(maps).flat_map(|(kind, map)| {
            map.iter().map(move |(name, value)| (kind, name.to_owned(), value.to_owned()))
        });
        let taints = wanted.taints.iter().map(|one| (Kind::Taint, one.name(), one.value.clone()));
        (pairs.chain(taints).zip(&self.origins)).map(|((kind, name, value), origin)| Output {
            kind,
            name,
            value,
            origin: origin.clone(),
        })
    }

    /// Every wanted taint with its origin.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &Origin)> {
        let first = self.origins.len().saturating_sub(self.wanted.taints.len());
        self.wanted.taints.iter().zip(&self.origins[first..])
    }
}
