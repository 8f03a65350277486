//! Which workloads a change of rules hits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nfd_patcher::NodeState;
use nfd_policy::Kind;
use serde::Serialize;

use super::decode::{Amounts, amount, spell_amount};
use super::placement::{Labelled, Placement};
use super::tally::{NodeSet, Tally};
use super::{PodSource, Survey, WorkloadKind, WorkloadName};
use crate::{ClusterView, Diff, Step};

const NODES_NAMED: usize = 10;

/// One way in which a change harms one workload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hit {
    /// Who is hit.
    pub workload: WorkloadName,
    /// How.
    #[serde(flatten)]
    pub harm: Harm,
    /// The master would hold the change back for now, on all of these nodes.
    pub held: bool,
    /// How many of its pods are on these nodes, or wait for a node.
    pub pod_count: usize,
    /// On how many nodes.
    pub node_count: usize,
    /// The first ten of them.
    pub nodes: Vec<Arc<str>>,
    /// How many nodes its template would still fit, if that is what is hit.
    pub nodes_left: Option<usize>,
}

/// What a change does to a workload.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "harm", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Harm {
    /// A new `NoExecute` taint evicts its pods.
    Eviction {
        /// The taint, as `key=value:NoExecute`.
        taint: String,
        /// For how long they tolerate it, if at all.
        after_seconds: Option<i64>,
    },
    /// Its node selector or required affinity no longer holds.
    Selector {
        /// The label's key.
        label: String,
        /// The requirement, as `kubectl get -l` takes it.
        needs: String,
    },
    /// A resource goes, or falls below what one of its pods asks for.
    Resource {
        /// The resource's name.
        resource: String,
        /// What one pod asks for.
        needs: String,
    },
}

#[derive(Clone, Debug, Default)]
struct HarmRow {
    nodes: NodeSet,
    pod_count: usize,
    is_at_once: bool,
    nodes_left: Option<usize>,
}

type HarmRows = BTreeMap<Harm, HarmRow>;

/// A node after some steps, which are sorted.
#[derive(Clone, Copy)]
struct NodeAfterSteps<'a> {
    state: &'a NodeState,
    steps: &'a [&'a Step],
}

impl<'a> NodeAfterSteps<'a> {
    fn before(self) -> Self {
        Self { steps: &[], ..self }
    }

    fn step(self, kind: Kind, name: &str) -> Option<&'a Step> {
        let found = self.steps.binary_search_by(|one| (one.kind, &*one.name).cmp(&(kind, name)));
        found.ok().map(|index| self.steps[index])
    }

    fn get(self, kind: Kind, name: &str) -> Option<&'a str> {
        match self.step(kind, name) {
            Some(step) => step.after.as_deref(),
            None => self.state.tracked(kind).get(name).or(self.state.untracked(kind).get(name)),
        }
    }

    /// What the kubelet reports is not known here, and no rule changes it.
    fn lacks(self, resource: &str, wanted: i128) -> bool {
        !nfd_policy::names::is_kubelets_resource(resource)
            && self.get(Kind::ExtendedResource, resource).map_or(0, amount) < wanted
    }

    /// It decides only what is left: a taint may pass, so a loss behind one is still a loss.
    fn admits(self, source: &PodSource) -> bool {
        let new = self.steps.iter().filter_map(|step| step.new_taint());
        !self.state.taints().iter().cloned().chain(new).any(|one| source.is_kept_off_by(&one))
    }

    fn suits(self, source: &PodSource) -> bool {
        source.placement.fits(&self)
            && !source.resources.iter().any(|(name, wanted)| self.lacks(name, *wanted))
    }
}

impl Labelled for NodeAfterSteps<'_> {
    fn name(&self) -> &str {
        self.state.name()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.get(Kind::Label, key)
    }
}

/// Takes pods and their templates one by one, the templates first, and sums up those that are hit.
#[derive(Clone)]
pub struct Impact<'a> {
    /// In name order, each with the steps that could hit a pod.
    nodes: Vec<(&'a NodeState, Vec<&'a Step>)>,
    changing: BTreeSet<&'a str>,
    tally: Tally<Harm, HarmRow>,
    /// Pods that wait for a node come in runs of equal ones, and each takes a look at every node.
    last_waiting: Option<(Placement, Amounts, HarmRows)>,
}

impl<'a> Impact<'a> {
    /// What the master only puts off counts too: a guard's hold ends, and is what a preview is for.
    pub fn new(fleet: &'a ClusterView, diff: &'a Diff) -> Self {
        let states = fleet.nodes.values().filter_map(|node| node.state.as_ref());
        let nodes = states.map(|state| (state, Vec::new())).collect();
        let mut this =
            Self { nodes, changing: BTreeSet::new(), tally: Tally::new(), last_waiting: None };
        let can_hit = |step: &Step| match step.kind {
            Kind::Label => step.before != step.after,
            Kind::ExtendedResource => step.before.is_some(),
            Kind::Taint | Kind::Annotation => step.evicts(),
        };
        let mut groups = Vec::from_iter(diff.eventual_changes().filter(|one| can_hit(&one.step)));
        // Of two steps for one name, the one that is held back comes later in time.
        groups.sort_by_key(|one| (one.step.kind, &one.step.name, one.step.withheld.is_some()));
        for group in groups {
            let step = &group.step;
            this.changing.insert(&step.name);
            for name in &group.nodes {
                let Some(index) = this.position(name) else { continue };
                let steps = &mut this.nodes[index].1;
                steps.pop_if(|last| (last.kind, &last.name) == (step.kind, &step.name));
                steps.push(step);
            }
        }
        this
    }

    pub(super) fn can_hit_any(&self) -> bool {
        !self.changing.is_empty()
    }

    /// Looks at one more pod or template.
    pub fn add(&mut self, source: &PodSource) {
        let found = match (&source.node, source.kind) {
            _ if source.has_ended => return,
            (Some(node), _) => self.of_placed_pod(source, node),
            (None, WorkloadKind::Pod) => self.of_waiting_pod(source),
            (None, _) => self.on_all_nodes(source),
        };
        if found.is_empty() {
            return;
        }
        let is_pod = source.kind == WorkloadKind::Pod;
        let is_left = |node: &NodeAfterSteps<'_>| node.suits(source) && node.admits(source);
        let nodes_left = (!is_pod).then(|| self.views().filter(is_left).count());
        let Some(rows) = self.tally.rows(source) else { return };
        for (harm, new) in found {
            let row = rows.entry(harm).or_default();
            row.nodes.unite(&new.nodes);
            if is_pod {
                row.pod_count += 1;
            }
            row.is_at_once = row.is_at_once || new.is_at_once;
            row.nodes_left = row.nodes_left.or(nodes_left);
        }
    }

    /// The workloads that are hit.
    pub fn finish(self) -> Survey<Hit> {
        let name = |index: usize| self.nodes[index].0.name().clone();
        self.tally.finish(|workload, harm, row| Hit {
            workload,
            harm,
            held: !row.is_at_once,
            pod_count: row.pod_count,
            node_count: row.nodes.iter().count(),
            nodes: row.nodes.iter().take(NODES_NAMED).map(name).collect(),
            nodes_left: row.nodes_left,
        })
    }

    fn position(&self, node: &str) -> Option<usize> {
        self.nodes.binary_search_by(|(state, _)| (**state.name()).cmp(node)).ok()
    }

    fn views(&self) -> impl Iterator<Item = NodeAfterSteps<'_>> {
        self.nodes.iter().map(|(state, steps)| NodeAfterSteps { state, steps })
    }

    fn of_placed_pod(&self, pod: &PodSource, node: &str) -> HarmRows {
        let mut found = HarmRows::new();
        let Some(index) = self.position(node) else { return found };
        let node = NodeAfterSteps { state: self.nodes[index].0, steps: &self.nodes[index].1 };
        note(&mut found, index, losses(pod, node).into_iter().chain(evictions(pod, node)));
        if pod.workload.kind != WorkloadKind::DaemonSet.as_str() {
            return found;
        }
        // A DaemonSet's pods have a node's name in place of their template's affinity.
        for (harm, row) in self.tally.known(&pod.workload).into_iter().flatten() {
            if row.nodes_left.is_some() && row.nodes.contains(index) {
                found.entry(harm.clone()).or_default();
            }
        }
        found
    }

    fn of_waiting_pod(&mut self, pod: &PodSource) -> HarmRows {
        if let Some((placement, resources, found)) = &self.last_waiting
            && (placement, resources) == (&pod.placement, &pod.resources)
        {
            return found.clone();
        }
        let found = self.on_all_nodes(pod);
        self.last_waiting = Some((pod.placement.clone(), pod.resources.clone(), found.clone()));
        found
    }

    fn on_all_nodes(&self, source: &PodSource) -> HarmRows {
        let mut found = HarmRows::new();
        let labels = source.placement.requirements().map(|one| &one.key);
        if labels.chain(source.resources.keys()).any(|name| self.changing.contains(name.as_str())) {
            for (index, node) in self.views().enumerate() {
                if !node.steps.is_empty() && node.before().suits(source) {
                    note(&mut found, index, losses(source, node));
                }
            }
        }
        found
    }
}

fn note<'a>(rows: &mut HarmRows, node: usize, harms: impl IntoIterator<Item = (Harm, &'a Step)>) {
    for (harm, step) in harms {
        let row = rows.entry(harm).or_default();
        row.nodes.insert(node);
        if step.withheld.is_none() {
            row.is_at_once = true;
        }
    }
}

/// What a pod needs and the node would no longer have.
fn losses<'a>(source: &PodSource, node: NodeAfterSteps<'a>) -> Vec<(Harm, &'a Step)> {
    let labels = source.placement.broken(&node.before(), &node).into_iter().filter_map(|one| {
        let harm = Harm::Selector { label: one.key.clone(), needs: one.to_string() };
        Some((harm, node.step(Kind::Label, &one.key)?))
    });
    let resources = source.resources.iter().filter_map(|(name, &wanted)| {
        let step = node.step(Kind::ExtendedResource, name)?;
        let shrinks = step.after.as_deref().map(amount) < step.before.as_deref().map(amount);
        let harm = Harm::Resource { resource: name.clone(), needs: spell_amount(name, wanted) };
        (shrinks && node.lacks(name, wanted)).then_some((harm, step))
    });
    labels.chain(resources).collect()
}

fn evictions<'a>(
    pod: &PodSource,
    node: NodeAfterSteps<'a>,
) -> impl Iterator<Item = (Harm, &'a Step)> {
    // The kubelet runs a static pod whatever becomes of its mirror in the API.
    let steps = if pod.workload.kind == "Node" { &[] } else { node.steps };
    steps.iter().filter_map(|&step| {
        let taint = step.new_taint()?;
        // Kubernetes goes by the first toleration that matches.
        let after_seconds = match pod.tolerations.iter().find(|one| one.matches(&taint)) {
            Some(toleration) => Some(toleration.seconds()?).filter(|seconds| *seconds > 0),
            None => None,
        };
        Some((Harm::Eviction { taint: taint.to_string(), after_seconds }, step))
    })
}
