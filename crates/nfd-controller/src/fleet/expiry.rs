//! Believing a disappearance, once it has lasted.

use std::time::{Duration, Instant};

use nfd_api::Error;

use super::node::Worker;
use super::rules::Presence;
use super::{Fleet, Lane};
use crate::name::Name;

/// Expiries this close together are handled in one pass over the nodes.
const GRAIN: Duration = Duration::from_millis(100);
const ASK_AGAIN: Duration = Duration::from_secs(2);

impl Fleet {
    pub(super) fn expire_after(&mut self, now: Instant, delay: nfd_yaml::Duration) {
        self.expire_at(now + delay.to_std());
    }

    pub(super) fn expire_at(&mut self, time: Instant) {
        self.next_expiry = Some(self.next_expiry.map_or(time, |next| next.min(time)));
    }

    /// While a watch is down, whatever is missing may have come back unseen, so nothing expires.
    pub(super) fn expire(&mut self, now: Instant) {
        let is_due = self.next_expiry.is_some_and(|time| time <= now);
        if !is_due || !self.streams.are_current(now) {
            return;
        }
        self.next_expiry = None;
        let grace = self.config.node_feature_grace_period.to_std();
        let mut later =
            Vec::from_iter(self.deleted_rules().map(|(_, due)| due).filter(|due| *due > now));
        let has_grace_periods = self.has_grace_periods();
        let mut is_over = |due: Instant, needs_asking: bool| {
            if due > now {
                later.push(due.max(now + GRAIN));
                return false;
            }
            !needs_asking || self.publishing.was_possible(due)
        };
        let of_third_parties = self.features.expire(grace, |due| is_over(due, true));
        let mut expired = Vec::new();
        for (name, node) in &mut self.nodes {
            if let Worker::Awaited(since) | Worker::Unheard(since) | Worker::Kept(since, _) =
                node.worker
                && is_over(since + grace, has_grace_periods)
            {
                let may_still_call = self.serves_grpc && matches!(node.worker, Worker::Unheard(_));
                node.worker = if may_still_call { Worker::Overdue } else { Worker::Object };
                expired.push(name.clone());
            }
        }
        self.next_expiry = later.into_iter().min();
        of_third_parties.iter().for_each(|name| self.evaluate(name, Lane::Urgent));
        expired.iter().for_each(|name| self.evaluate(name, Lane::Bulk));
    }

    /// The deleted rule objects that still count, each with the time until which it does.
    fn deleted_rules(&self) -> impl Iterator<Item = (&Name, Instant)> {
        let delay = self.config.rule_removal_delay.to_std();
        self.rules.entries.iter().filter_map(move |(name, entry)| match entry.presence {
            Presence::Deleted(time) => Some((name, time + delay)),
            Presence::AskAgain(time) => Some((name, time)),
            Presence::Present | Presence::Confirming | Presence::Orphaned => None,
        })
    }

    /// A deleted rule object whose delay is over. The API server is asked about it before it stops
    /// counting, because deleting the CRD deletes every object too.
    pub(super) fn deletion_to_confirm(&mut self, now: Instant) -> Option<Name> {
        let name = self.deleted_rules().find(|(_, due)| *due <= now)?.0.clone();
        self.rules.entries.get_mut(&name)?.presence = Presence::Confirming;
        Some(name)
    }

    /// Takes the answer to [`Job::ConfirmDeletion`](super::Job::ConfirmDeletion): whether the object
    /// still counts, or a "not found" if its whole kind does not.
    pub fn on_deletion_checked(&mut self, name: &str, exists: Result<bool, Error>, now: Instant) {
        let kind_is_gone = exists.as_ref().is_err_and(Error::is_not_found);
        let was_gone = self.rules.kind_is_gone;
        if kind_is_gone && !was_gone {
            tracing::error!(
                "the NodeFeatureRule CRD is gone; nodes are left as they are until it is back"
            );
        }
        self.rules.kind_is_gone = kind_is_gone || was_gone && exists.is_err();
        if was_gone && !self.rules.kind_is_gone {
            // The objects get their delay again, to follow their CRD.
            let deleted = self.rules.entries.values_mut();
            for entry in deleted
                .filter(|one| !matches!(one.presence, Presence::Present | Presence::Orphaned))
            {
                entry.presence = Presence::Deleted(now);
            }
        }
        self.expire_at(now);
        let entry = self.rules.entries.get_mut(name);
        let Some(entry) = entry.filter(|entry| entry.presence == Presence::Confirming) else {
            return;
        };
        entry.presence = Presence::AskAgain(now + ASK_AGAIN);
        match exists {
            Ok(false) if entry.went_with_crd && entry.in_force.is_some() => {
                entry.orphan(self.clock.time(now));
                self.rules_changed();
            }
            Ok(false) => self.remove_rules(name),
            // If it is merely back, the watch brings it and clears this.
            Ok(true) => entry.went_with_crd = true,
            Err(_) if kind_is_gone => entry.went_with_crd = true,
            Err(_) => {}
        }
    }

    pub(super) fn remove_rules(&mut self, name: &str) {
        self.rules.entries.remove(name);
        self.metrics.forget_rule(name);
        self.rules_changed();
    }
}
