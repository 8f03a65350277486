//! Whether a worker's pod is still there, told from its NodeFeature alone.
//!
//! By default the pod and its DaemonSet own the object. When the pod goes, Kubernetes' garbage
//! collector takes it off that list, and the master's watch brings the news.

use nfd_api::Ownership;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum WorkerPod {
    #[default]
    Unknown,
    Present,
    Gone,
    /// When the object was first seen, its DaemonSet owned it and no pod did.
    GoneOrNeverOwner,
    /// A running worker left its pod out, as one does with `ownerRefs: [ds]`.
    NeverOwner,
}

impl WorkerPod {
    /// `is_fresh` says that a worker has just written this version of the object.
    pub(super) fn after(self, owner: Ownership, is_fresh: bool) -> Self {
        match (self, owner) {
            (_, Ownership::Pod) => Self::Present,
            // The collector would have deleted an object that lost its last owner.
            (_, Ownership::Nobody) => Self::Unknown,
            (_, Ownership::DaemonSet) if is_fresh => Self::NeverOwner,
            _ if is_fresh => Self::Unknown,
            (Self::Present, _) => Self::Gone,
            (Self::Unknown, Ownership::DaemonSet) => Self::GoneOrNeverOwner,
            _ => self,
        }
    }

    /// Workers share their settings, so one that is no owner speaks for all that are in doubt.
    pub(super) fn count_gone(pods: impl Iterator<Item = Self> + Clone) -> usize {
        let are_owners = pods.clone().all(|pod| pod != Self::NeverOwner);
        pods.filter(|pod| *pod == Self::Gone || are_owners && *pod == Self::GoneOrNeverOwner)
            .count()
    }
}
