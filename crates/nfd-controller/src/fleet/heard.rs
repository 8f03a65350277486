//! What is known of one node's features at one moment.

use std::sync::Arc;

use nfd_api::NodeFeatureObject;
use nfd_policy::{Config, NodeFacts, Report};

use super::features::FeatureStore;
use super::setup::Policy;

/// It shares its objects with the store, so keeping an earlier one costs little.
#[derive(Clone)]
pub(super) struct Heard {
    /// Those in namespaces that are not selected too.
    pub(super) objects: Vec<Arc<NodeFeatureObject>>,
    pub(super) over_grpc: Option<Arc<Report>>,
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

pub(super) fn is_workers(object: &NodeFeatureObject, config: &Config) -> bool {
    *object.namespace == config.namespace && object.node.as_ref() == Some(&object.name)
}

impl Heard {
    pub(super) fn selected<'a>(
        &'a self,
        policy: &Policy,
    ) -> impl Iterator<Item = &'a NodeFeatureObject> {
        let objects = self.objects.iter().map(|object| &**object);
        objects.filter(|object| object.exclusion(None, policy.namespaces.as_deref()).is_none())
    }

    pub(super) fn reports(&self, policy: &Policy) -> Vec<&Report> {
        // On the other objects alone, a rule would take what is in those sets for absent.
        if self.selected(policy).any(|one| is_workers(one, &policy.config) && one.lacks_sets()) {
            return Vec::new();
        }
        let reports = self.selected(policy).filter_map(|object| object.report.as_ref().ok());
        reports.chain(self.over_grpc.as_deref()).collect()
    }

    pub(super) fn workers_report(&self, policy: &Policy) -> Option<&Report> {
        let own = self.selected(policy).find(|object| is_workers(object, &policy.config));
        self.over_grpc.as_deref().or_else(|| own?.report.as_ref().ok())
    }

    /// Whether the worker or the kubelet tells of another kernel than before.
    pub(super) fn has_new_kernel(&self, before: &Heard, policy: &Policy) -> bool {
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

    pub(super) fn is_same(&self, other: &Heard) -> bool {
        let objects = |heard: &Heard| Vec::from_iter(heard.objects.iter().map(Arc::as_ptr));
        let report = |heard: &Heard| heard.over_grpc.as_ref().map(Arc::as_ptr);
        (self.silence, report(self)) == (other.silence, report(other))
            && objects(self) == objects(other)
            && self.facts == other.facts
    }

    /// Takes out the third parties' objects that have been deleted on purpose since.
    pub(super) fn drop_deleted(&mut self, latest: &Heard, store: &FeatureStore, config: &Config) {
        self.objects.retain(|old| {
            let is_it = |new: &Arc<NodeFeatureObject>| {
                (&new.namespace, &new.name) == (&old.namespace, &old.name)
            };
            is_workers(old, config) || store.went_in_outage(old) || latest.objects.iter().any(is_it)
        });
    }
}
