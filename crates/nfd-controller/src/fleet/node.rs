//! The master's record of one node.

use std::sync::Arc;
use std::time::Instant;

use nfd_patcher::NodeState;
use nfd_policy::{Report, Wanted};

use super::pace::Pace;
use super::summary::Summary;
use crate::events::Target;

pub(super) struct Node {
    pub(super) state: NodeState,
    pub(super) outcome: Option<Outcome>,
    pub(super) worker: Worker,
    pub(super) pace: Pace,
    /// A request about it is under way.
    pub(super) busy: bool,
    /// It is to be checked as soon as it can be.
    pub(super) check_again: bool,
    /// `state` is known to be out of date.
    pub(super) behind: Option<Behind>,
    /// Without a watch: `state` has just been read, and not yet been planned on.
    pub(super) fresh: bool,
    /// A report over gRPC waits for it to be written.
    pub(super) awaited: bool,
}

/// The result of the last evaluation.
pub(super) struct Outcome {
    pub(super) wanted: Wanted,
    pub(super) summary: Arc<Summary>,
}

/// What stands in for the worker's NodeFeature, or overrides it.
pub(super) enum Worker {
    /// Nothing: the object counts if there is one.
    Object,
    /// The node had tracked items when it was first seen at this time, and its worker has not been
    /// heard of since. Nothing is removed from it.
    Unheard(Instant),
    /// The object went at this time, and still counts.
    Kept(Instant, Box<Report>),
    /// The worker reports over gRPC.
    Reported(Box<Report>),
}

#[derive(Clone, Copy)]
pub(super) struct Behind {
    /// The version that `state` must reach, if it is known.
    pub(super) version: Option<u64>,
    /// When to stop waiting for the watch, and ask.
    pub(super) read_at: Instant,
}

impl Node {
    pub(super) fn new(state: NodeState, now: Instant) -> Self {
        Self {
            worker: if state.tracks_anything() { Worker::Unheard(now) } else { Worker::Object },
            state,
            outcome: None,
            pace: Pace::new(now),
            busy: false,
            check_again: false,
            behind: None,
            fresh: true,
            awaited: false,
        }
    }

    pub(super) fn forget_report(&mut self) {
        if !matches!(self.worker, Worker::Kept(..)) {
            self.worker = Worker::Unheard(self.pace.created);
        }
    }

    /// Ends the wait for a newer state, if the present one is new enough.
    pub(super) fn note_progress(&mut self) {
        let reached = version(self.state.resource_version());
        self.behind.take_if(|behind| behind.version.is_some() && reached >= behind.version);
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
