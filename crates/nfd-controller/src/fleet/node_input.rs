//! What is known of one node's features at one moment.

use std::sync::Arc;

use nfd_api::NodeFeatureObject;
use nfd_policy::{Config, FeatureReport, NodeFacts};

use super::features::FeatureStore;
use super::policy::Policy;

/// It shares its objects with the store, so keeping an earlier one costs little.
#[derive(Clone)]
pub(super) struct NodeInput {
    /// Those in namespaces that are not selected too.
    pub(super) objects: Vec<Arc<NodeFeatureObject>>,
    pub(super) over_grpc: Option<Arc<FeatureReport>>,
    pub(super) silence: Silence,
    pub(super) facts: NodeFacts,
}

/// What it means if the worker has said nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Silence {
    /// It has spoken, or has had its time.
    Over,
    /// The node is new.
    Awaited,
    /// The node has outputs from features that this master has not seen.
    Unheard,
    /// The same, for longer than the grace period.
    Overdue,
}

pub(super) fn is_workers_object(object: &NodeFeatureObject, config: &Config) -> bool {
    *object.namespace == config.namespace && object.node.as_ref() == Some(&object.name)
}

impl NodeInput {
    pub(super) fn selected<'a>(
        &'a self,
        policy: &Policy,
    ) -> impl Iterator<Item = &'a NodeFeatureObject> {
        let objects = self.objects.iter().map(|object| &**object);
        objects.filter(|object| object.exclusion(None, policy.namespaces.as_deref()).is_none())
    }

    pub(super) fn reports(&self, policy: &Policy) -> Vec<&FeatureReport> {
        // On the other objects alone, a rule would take what is in those sets for absent.
        if self
            .selected(policy)
            .any(|one| is_workers_object(one, &policy.config) && one.lacks_sets())
        {
            return Vec::new();
        }
        let reports = self.selected(policy).filter_map(|object| object.report.as_ref().ok());
        reports.chain(self.over_grpc.as_deref()).collect()
    }

    pub(super) fn workers_report(&self, policy: &Policy) -> Option<&FeatureReport> {
        let own = self.selected(policy).find(|object| is_workers_object(object, &policy.config));
        self.over_grpc.as_deref().or_else(|| own?.report.as_ref().ok())
    }

    /// Whether the worker or the kubelet tells of another kernel than before.
    pub(super) fn has_new_kernel(&self, before: &NodeInput, policy: &Policy) -> bool {
        let kubelets = before.facts.info("kernelVersion").zip(self.facts.info("kernelVersion"));
        let workers = before.kernel(policy).zip(self.kernel(policy));
        [kubelets, workers].into_iter().flatten().any(|(old, new)| old != new)
    }

    fn kernel(&self, policy: &Policy) -> Option<&str> {
        self.workers_report(policy)?.features.attributes.get("kernel.version")?.get("full")
    }

    pub(super) fn awaits_worker(&self) -> bool {
        matches!(self.silence, Silence::Awaited | Silence::Unheard)
    }

    pub(super) fn is_incomplete(&self, policy: &Policy) -> bool {
        matches!(self.silence, Silence::Unheard | Silence::Overdue)
            || self.selected(policy).any(|object| object.report.is_err())
    }

    pub(super) fn is_same(&self, other: &NodeInput) -> bool {
        let objects =
            |node_input: &NodeInput| Vec::from_iter(node_input.objects.iter().map(Arc::as_ptr));
        let report = |node_input: &NodeInput| node_input.over_grpc.as_ref().map(Arc::as_ptr);
        (self.silence, report(self)) == (other.silence, report(other))
            && objects(self) == objects(other)
            && self.facts == other.facts
    }

    /// Takes out the third parties' objects that have been deleted on purpose since.
    pub(super) fn drop_deleted(
        &mut self,
        latest: &NodeInput,
        store: &FeatureStore,
        config: &Config,
    ) {
        self.objects.retain(|old| {
            let is_it = |new: &Arc<NodeFeatureObject>| {
                (&new.namespace, &new.name) == (&old.namespace, &old.name)
            };
            is_workers_object(old, config)
                || store.went_in_outage(old)
                || latest.objects.iter().any(is_it)
        });
    }
}
