//! What a NodeFeature's metadata says about the worker that wrote it.

use nfd_features::Digest;
use nfd_policy::names::WORKER_POD_UID;

use crate::Meta;

/// The worker behind a NodeFeature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Writer {
    /// Stands for the UID of the pod that wrote the object last.
    pub pod: Option<Digest>,
    /// What of the worker's owns the object.
    pub owner: Ownership,
}

/// The nearest of a NodeFeature's owners to its worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ownership {
    /// A pod.
    Pod,
    /// A DaemonSet, and no pod.
    DaemonSet,
    /// Something else, such as the Node.
    Other,
    /// It has no owner.
    Nobody,
}

impl Writer {
    pub(crate) fn of(meta: &Meta) -> Self {
        let is_owner = |kind| meta.owner_references.iter().any(|owner| owner.kind == kind);
        let owner = match (is_owner("Pod"), is_owner("DaemonSet")) {
            (true, _) => Ownership::Pod,
            (false, true) => Ownership::DaemonSet,
            (false, false) if meta.owner_references.is_empty() => Ownership::Nobody,
            (false, false) => Ownership::Other,
        };
        let pod = meta.annotations.get(WORKER_POD_UID).map(|uid| Digest::of(uid.as_bytes()));
        Self { pod, owner }
    }
}
