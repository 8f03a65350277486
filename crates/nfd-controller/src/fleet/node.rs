//! The master's record of one node.

use std::sync::Arc;
use std::time::Instant;

use nfd_api::NodeFeatureObject;
use nfd_patcher::NodeState;
use nfd_policy::{FeatureReport, Kind, Wanted};

use super::machine::Machine;
use super::node_input::NodeInput;
use super::pace::Pace;
use super::policy::Policy;
use super::refusals::Refusals;
use super::summary::Summary;
use crate::clock::Time;
use crate::events::Target;
use crate::guards::{Holder, Key, Losses, Scope};

pub(super) struct Node {
    pub(super) state: NodeState,
    pub(super) sync: SyncState,
    pub(super) worker: Worker,
    pub(super) machine: Machine,
    pub(super) pace: Pace,
    pub(super) refusals: Option<Box<Refusals>>,
    pub(super) scope: Scope,
    /// The input that `outcome` rests on. Without one, only what the Node has is known.
    pub(super) basis: Option<NodeInput>,
    pub(super) outcome: Option<Outcome>,
    pub(super) doubt: Option<Box<Doubt>>,
    /// What reports have given it lately, and when.
    pub(super) recent_gains: Vec<(Losses, Time)>,
    /// Until its worker first reports, for a node that has just joined: when it did.
    pub(super) joined: Option<Time>,
    /// It was past its grace period when first seen, so its labels may not be those it came with.
    pub(super) may_be_relabelled: bool,
    /// The keys of the `NoExecute` taints that come with its first report, and evict nobody.
    pub(super) arrival_taints: Vec<String>,
    /// The keys of the `NoExecute` taints in `outcome` that a held change takes away.
    pub(super) lifted_taints: Vec<String>,
}

/// The result of an evaluation.
#[derive(Clone)]
pub(super) struct Outcome {
    pub(super) wanted: Wanted,
    pub(super) summary: Arc<Summary>,
}

/// The latest input, while it waits for the loss guard.
pub(super) struct Doubt {
    pub(super) node_input: NodeInput,
    pub(super) outcome: Outcome,
    pub(super) losses: Losses,
}

impl Doubt {
    /// Whether the worker asked for a label in this input, or in one before it.
    pub(super) fn has_from_worker(&self, key: &Key, policy: &Policy) -> bool {
        let mut labels =
            self.node_input.workers_report(policy).into_iter().flat_map(|one| one.labels.iter());
        self.losses.iter().any(|loss| loss.key == *key && loss.object.is_none())
            || key.kind == Kind::Label && labels.any(|(name, _)| key.is_named_by(name))
    }
}

/// How far `state` can be trusted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SyncState {
    /// It has just been read.
    Fresh,
    /// It has been planned on. Without a watch, it is read again before the next plan.
    Used,
    Writing {
        /// Something has changed since the plan was made.
        check_again: bool,
    },
    Reading,
    /// It is known to be out of date.
    Behind {
        /// The version that it must reach, if that is known.
        version: Option<u64>,
        /// When to stop waiting for the watch, and ask.
        read_at: Instant,
    },
}

/// What stands in for the worker's NodeFeature, or overrides it.
pub(super) enum Worker {
    /// Nothing: the object counts if there is one.
    Object,
    /// The node was bare when it was first seen at this time, and its worker has yet to report.
    Awaited(Instant),
    /// The same for a node with tracked items. Nothing is removed from it.
    Unheard(Instant),
    /// Unheard for longer than the grace period. Features that come over gRPC are in no object, so
    /// there is none to miss.
    Overdue,
    /// The object went at this time, and still counts.
    Kept(Instant, Arc<NodeFeatureObject>),
    /// The worker reports over gRPC.
    Reported(Arc<FeatureReport>),
}

impl Node {
    pub(super) fn new(state: NodeState, scope: Scope, now: Instant) -> Self {
        Self {
            worker: if state.tracks_anything() {
                Worker::Unheard(now)
            } else {
                Worker::Awaited(now)
            },
            state,
            sync: SyncState::Fresh,
            machine: Machine::default(),
            pace: Pace::new(now),
            refusals: None,
            scope,
            basis: None,
            outcome: None,
            doubt: None,
            recent_gains: Vec::new(),
            joined: None,
            may_be_relabelled: false,
            arrival_taints: Vec::new(),
            lifted_taints: Vec::new(),
        }
    }

    pub(super) fn forget_report(&mut self, now: Instant) {
        self.machine.forget_report();
        match self.worker {
            Worker::Kept(..) => {}
            _ if self.state.tracks_anything() => self.worker = Worker::Unheard(now),
            _ => self.worker = Worker::Awaited(now),
        }
    }

    /// Ends the wait for a newer state, if the present one is new enough.
    pub(super) fn note_progress(&mut self, then: SyncState) {
        if let SyncState::Behind { version: awaited @ Some(_), .. } = self.sync
            && version(self.state.resource_version()) >= awaited
        {
            self.sync = then;
        }
    }

    /// Without a watch, has the Node read before its next plan.
    pub(super) fn require_fresh_read(&mut self) {
        if self.sync == SyncState::Fresh {
            self.sync = SyncState::Used;
        }
    }

    /// Whether a write may have changed the Node since `state` was read.
    pub(super) fn may_be_ahead(&self) -> bool {
        !matches!(self.sync, SyncState::Fresh | SyncState::Used)
    }

    /// What it has, or is getting, and would not have with `next`.
    pub(super) fn going(&self, next: &Wanted) -> Vec<Key> {
        let mut keys =
            self.outcome.as_ref().map_or(Vec::new(), |now| Key::only_in(&now.wanted, next));
        keys.retain(|key| self.may_be_ahead() || key.is_on(&self.state));
        keys
    }

    /// The outcome of the latest input, be it held.
    pub(super) fn latest(&self) -> Option<&Outcome> {
        self.doubt.as_ref().map(|doubt| &doubt.outcome).or(self.outcome.as_ref())
    }

    pub(super) fn is_incomplete(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.summary.is_incomplete)
    }

    pub(super) fn holder(&self) -> Holder<'_> {
        Holder { state: &self.state, scope: &self.scope }
    }

    pub(super) fn target(&self) -> Target {
        let (name, uid) = (self.state.name().to_string(), self.state.uid().to_owned());
        Target { kind: "Node", namespace: String::new(), name, uid }
    }
}

/// Resource versions of one resource grow with every write. One that is no number costs a read.
pub(super) fn version(resource_version: &str) -> Option<u64> {
    resource_version.parse().ok()
}
