//! A queue of node names in which a single node's change overtakes a fleet-wide pass.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Instant;

use crate::name::Name;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lane {
    Bulk,
    Urgent,
}

/// Holds each name at most once, now or for later.
#[derive(Default)]
pub(super) struct Queue {
    lanes: [VecDeque<Name>; 2],
    /// The truth about what is queued. A name that has moved on is skipped in its old lane.
    queued: HashMap<Name, Lane>,
    timers: BTreeSet<(Instant, Name)>,
    due: HashMap<Name, Instant>,
}

impl Queue {
    pub(super) fn push(&mut self, name: &Name, lane: Lane) {
        if self.queued.get(name).is_none_or(|queued| *queued < lane) {
            self.queued.insert(name.clone(), lane);
            self.lanes[lane as usize].push_back(name.clone());
        }
    }

    /// Queues the name at a later time, in place of any time that it had.
    pub(super) fn push_at(&mut self, name: &Name, time: Instant) {
        self.cancel_timer(name);
        self.due.insert(name.clone(), time);
        self.timers.insert((time, name.clone()));
    }

    pub(super) fn pop(&mut self) -> Option<(Name, Lane)> {
        for lane in [Lane::Urgent, Lane::Bulk] {
            while let Some(name) = self.lanes[lane as usize].pop_front() {
                if self.queued.get(&name) == Some(&lane) {
                    self.remove(&name);
                    return Some((name, lane));
                }
            }
        }
        None
    }

    /// Takes a name out, and says whether it was queued.
    pub(super) fn remove(&mut self, name: &Name) -> bool {
        self.cancel_timer(name);
        self.queued.remove(name).is_some()
    }

    pub(super) fn contains(&self, name: &Name) -> bool {
        self.queued.contains_key(name)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    pub(super) fn release_due(&mut self, now: Instant) {
        while let Some((_, name)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.cancel_timer(&name);
            self.push(&name, Lane::Urgent);
        }
    }

    pub(super) fn next_due(&self) -> Option<Instant> {
        self.timers.first().map(|(time, _)| *time)
    }

    fn cancel_timer(&mut self, name: &Name) {
        if let Some(time) = self.due.remove(name) {
            self.timers.remove(&(time, name.clone()));
        }
    }
}
