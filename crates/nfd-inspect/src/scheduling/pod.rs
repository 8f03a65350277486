//! Which nodes meet each thing that a pod needs, and which come closest to meeting all.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use nfd_api::{DecodeError, Decoder, Meta};
use nfd_features::{AttributeSet, Pool};
use nfd_rules::{Effect, Taint};
use serde::{Deserialize, Serialize};

use super::decode::{Amounts, amount, spell_amount};
use super::placement::{Labelled, Operator, Requirement};
use super::{PodSource, WorkloadKind, WorkloadName};
use crate::Hint;
use crate::workers::daemon_sets_tolerate;

/// The result of [`Reader::pod`](crate::Reader::pod). All lists of nodes are sorted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodExplanation {
    /// The pod, or the object whose template this is about.
    pub subject: WorkloadName,
    /// The node that the pod has been given.
    pub node: Option<String>,
    /// Why the scheduler has not given it one.
    pub scheduler_message: Option<String>,
    /// How many nodes there are.
    pub node_count: usize,
    /// The nodes that meet all of `demands`.
    pub fitting_nodes: Vec<Arc<str>>,
    /// What it needs.
    pub demands: Vec<Demand>,
    /// The nodes that miss one demand or, if none does and none fits, the fewest. Most nodes first.
    pub near_misses: Vec<NearMiss>,
    /// What could not be read.
    pub unchecked: Vec<String>,
}

/// One thing that a pod needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Demand {
    /// Where it stands.
    #[serde(flatten)]
    pub kind: DemandKind,
    /// What it is.
    pub needs: String,
    /// The label or resource that a node must have for it, if any.
    pub key: Option<String>,
    /// The nodes that meet it.
    pub nodes: Vec<Arc<str>>,
    /// For a built-in label that no node has, the worker's settings that may be why.
    pub hints: Vec<Hint>,
}

/// Where a [`Demand`] stands in a pod's spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", content = "term", rename_all = "camelCase")]
#[non_exhaustive]
pub enum DemandKind {
    /// In `nodeSelector`.
    NodeSelector,
    /// In this term of the required node affinity. One whole term is enough.
    Affinity(usize),
    /// Among the requests and limits.
    Resource,
    /// In the tolerations, which must cover the node's taints.
    Taints,
}

/// Nodes that fall short in the same way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct NearMiss {
    /// How.
    pub misses: Vec<Miss>,
    /// The nodes.
    pub nodes: Vec<Arc<str>>,
}

/// One demand that a node does not meet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Miss {
    /// Its position in [`PodExplanation::demands`].
    pub demand: usize,
    /// What the node has instead, if anything.
    pub has: Option<String>,
}

/// A Node, as the scheduler sees it.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    name: Arc<str>,
    labels: AttributeSet,
    allocatable: AttributeSet,
    taints: Vec<Taint>,
    /// What other pods have of the resources in question.
    taken: Amounts,
}

impl Labelled for Candidate {
    fn name(&self) -> &str {
        &self.name
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }
}

#[derive(Default)]
pub(super) struct CandidateDecoder(Pool);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeSpec {
    taints: Vec<Taint>,
    unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeStatus {
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    allocatable: AttributeSet,
}

impl Decoder for CandidateDecoder {
    type Spec<'a> = NodeSpec;
    type Status<'a> = NodeStatus;
    type Output = Candidate;

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(NodeSpec, NodeStatus), DecodeError>,
    ) -> Candidate {
        let (NodeSpec { mut taints, unschedulable }, status) = body.unwrap_or_default();
        let cordon = Taint::new("node.kubernetes.io/unschedulable", "", Effect::NoSchedule);
        if unschedulable && !taints.iter().any(|taint| taint.same(&cordon)) {
            taints.push(cordon);
        }
        let allocatable = self.0.share_attributes(&status.allocatable);
        let (name, taken) = (meta.name.into(), Amounts::new());
        Candidate { name, labels: meta.labels, allocatable, taints, taken }
    }
}

enum Need<'a> {
    Label(&'a Requirement),
    /// A term without requirements, which matches no node.
    EmptyTerm,
    Resource(&'a str, i128),
    Taints,
}

/// One pod, and the nodes that it could go to.
#[derive(Clone)]
pub(super) struct PodFit<'a> {
    pod: &'a PodSource,
    nodes: BTreeMap<Arc<str>, Candidate>,
}

impl<'a> PodFit<'a> {
    pub(super) fn new(pod: &'a PodSource, nodes: Vec<Candidate>) -> Self {
        Self { pod, nodes: nodes.into_iter().map(|node| (node.name.clone(), node)).collect() }
    }

    /// Counts what another pod has of its node.
    pub(super) fn add(&mut self, other: &PodSource) {
        let is_own = match self.pod.kind {
            WorkloadKind::Pod => other.name == self.pod.name,
            kind => kind == WorkloadKind::DaemonSet,
        };
        if other.has_ended || is_own && other.workload == self.pod.workload {
            return;
        }
        let Some(node) = other.node.as_deref().and_then(|name| self.nodes.get_mut(name)) else {
            return;
        };
        for (name, amount) in &other.resources {
            if self.pod.resources.contains_key(name) {
                let taken = node.taken.entry(name.clone()).or_default();
                *taken = taken.saturating_add(*amount);
            }
        }
    }

    pub(super) fn finish(self) -> PodExplanation {
        let needs = self.needs();
        let mut demands = Vec::from_iter(needs.iter().map(|(kind, need)| need.demand(*kind)));
        let mut by_misses: BTreeMap<Vec<Miss>, Vec<Arc<str>>> = BTreeMap::new();
        for node in self.nodes.values() {
            let (mut misses, mut by_term) =
                (Vec::new(), vec![vec![]; self.pod.placement.terms.len()]);
            for (demand, (kind, need)) in needs.iter().enumerate() {
                match (self.check(need, node), kind) {
                    (Ok(()), _) => demands[demand].nodes.push(node.name.clone()),
                    (Err(has), DemandKind::Affinity(term)) => {
                        by_term[*term].push(Miss { demand, has })
                    }
                    (Err(has), _) => misses.push(Miss { demand, has }),
                }
            }
            misses.extend(by_term.into_iter().min_by_key(Vec::len).unwrap_or_default());
            misses.sort();
            by_misses.entry(misses).or_default().push(node.name.clone());
        }
        let fewest = by_misses.keys().map(Vec::len).min().unwrap_or_default().max(1);
        let fitting_nodes = by_misses.remove([].as_slice()).unwrap_or_default();
        let near = by_misses.into_iter().filter(|(misses, _)| misses.len() == fewest);
        let mut near_misses =
            Vec::from_iter(near.map(|(misses, nodes)| NearMiss { misses, nodes }));
        near_misses.sort_by_key(|one| Reverse(one.nodes.len()));
        let PodSource { kind, name, workload, node, scheduler_message, .. } = self.pod.clone();
        PodExplanation {
            subject: WorkloadName { kind: kind.as_str().into(), name, ..workload },
            node,
            scheduler_message,
            node_count: self.nodes.len(),
            fitting_nodes,
            demands,
            near_misses,
            unchecked: Vec::new(),
        }
    }

    fn needs(&self) -> Vec<(DemandKind, Need<'a>)> {
        let PodSource { placement, resources, .. } = self.pod;
        let selector = placement.selector.iter();
        let mut needs =
            Vec::from_iter(selector.map(|one| (DemandKind::NodeSelector, Need::Label(one))));
        for (index, term) in placement.terms.iter().enumerate() {
            let own =
                term.iter().map(Need::Label).chain(term.is_empty().then_some(Need::EmptyTerm));
            needs.extend(own.map(|need| (DemandKind::Affinity(index), need)));
        }
        let resources = resources.iter().map(|(name, amount)| Need::Resource(name, *amount));
        needs.extend(resources.map(|need| (DemandKind::Resource, need)));
        needs.push((DemandKind::Taints, Need::Taints));
        needs
    }

    /// If the node does not meet the need, what it has instead.
    fn check(&self, need: &Need<'_>, node: &Candidate) -> Result<(), Option<String>> {
        match *need {
            Need::Label(requirement) if requirement.holds(node) => Ok(()),
            Need::Label(requirement) => Err(match requirement.label_key() {
                Some(_) => requirement.actual(node).map(|value| format!("{value:?}")),
                None => Some("another name".into()),
            }),
            Need::EmptyTerm => Err(None),
            Need::Resource(name, wanted) => {
                let all = amount(node.allocatable.get(name).ok_or(None)?);
                let free = all.saturating_sub(node.taken.get(name).copied().unwrap_or(0)).max(0);
                let [shown_free, shown_all] = [free, all].map(|one| spell_amount(name, one));
                if free >= wanted {
                    Ok(())
                } else {
                    Err(Some(format!("{shown_free} of {shown_all} free")))
                }
            }
            Need::Taints => {
                let blocking = node.taints.iter().filter(|taint| self.pod.is_kept_off_by(taint));
                let blocking = Vec::from_iter(blocking.map(Taint::to_string));
                if blocking.is_empty() { Ok(()) } else { Err(Some(blocking.join(", "))) }
            }
        }
    }
}

impl PodSource {
    pub(super) fn is_kept_off_by(&self, taint: &Taint) -> bool {
        let is_tolerated = self.tolerations.iter().any(|one| one.matches(taint))
            || self.kind == WorkloadKind::DaemonSet && daemon_sets_tolerate(taint);
        !is_tolerated && taint.effect != Effect::PreferNoSchedule
    }
}

impl Need<'_> {
    fn demand(&self, kind: DemandKind) -> Demand {
        let (needs, key) = match *self {
            Self::Label(one) => {
                let is_met_by_absence =
                    matches!(one.operator, Operator::NotIn | Operator::DoesNotExist);
                (one.to_string(), if is_met_by_absence { None } else { one.label_key() })
            }
            Self::EmptyTerm => ("an empty term, which matches no node".into(), None),
            Self::Resource(name, wanted) => {
                let key = Some(name).filter(|name| !nfd_policy::names::is_kubelets_resource(name));
                (format!("{name}={}", spell_amount(name, wanted)), key)
            }
            Self::Taints => ("only tolerated taints".into(), None),
        };
        Demand { kind, needs, key: key.map(str::to_owned), nodes: Vec::new(), hints: Vec::new() }
    }
}
