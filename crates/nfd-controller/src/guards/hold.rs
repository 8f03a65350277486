//! A change that waits, and how time is counted for it.

use std::time::Duration;

use nfd_policy::Guards;

use crate::clock::Time;

/// What a guard remembers of one hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Hold {
    pub(crate) since: Time,
    /// How many nodes wait.
    pub(crate) nodes: usize,
    /// The size of the scope. It does not grow, or nodes that join would end the hold.
    pub(crate) out_of: usize,
}

impl Hold {
    pub(super) fn renewed(known: Option<&Hold>, now: Time, nodes: usize, size: usize) -> Self {
        let (since, most) = known.map_or((now, size), |hold| (hold.since, hold.out_of));
        Self { since, nodes, out_of: size.min(most) }
    }
}

/// Hits are timed this coarsely, so that a status can list them all.
pub(super) fn grain(guards: &Guards) -> Duration {
    guards.window.to_std() / 10
}
