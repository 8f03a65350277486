//! What is remembered of one node's hardware.

use nfd_features::Digest;
use nfd_hardware::Baseline;

use super::worker_pod::WorkerPod;

/// What is remembered of one node's worker.
#[derive(Default)]
pub(super) struct Machine {
    pub(super) baseline: Baseline,
    pub(super) source: Source,
    /// The PCI devices of the last report. Those of the baseline outlast a source that is turned off.
    pub(super) pci: Option<Digest>,
    pub(super) pod: WorkerPod,
}

/// Where a baseline came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Source {
    #[default]
    Object,
    /// An object that was there before the Node, and so may be about another machine of this name.
    EarlierObject,
    Grpc,
}

impl Machine {
    /// Another leader may have heard, and told, what came since.
    pub(super) fn forget_report(&mut self) {
        if self.source == Source::Grpc {
            *self = Self::default();
        }
    }
}
