//! Believing a disappearance, once it has lasted.

use std::time::{Duration, Instant};

use nfd_api::Error;

use super::node::Worker;
use super::{Fleet, Lane, Name};

/// Expiries this close together are handled in one pass over the nodes.
const GRAIN: Duration = Duration::from_millis(100);
const ASK_AGAIN: Duration = Duration::from_secs(2);

impl Fleet {
    pub(super) fn expire_after(&mut self, now: Instant, delay: nfd_yaml::Duration) {
        self.expire_at(now + delay.to_std());
    }

    fn expire_at(&mut self, time: Instant) {
        self.next_expiry = Some(self.next_expiry.map_or(time, |next| next.min(time)));
    }

    /// While a watch is down, whatever is missing may have come back unseen, so nothing expires.
    pub(super) fn expire(&mut self, now: Instant) {
        if !self.streams.are_current(now) || self.next_expiry.take_if(|time| *time <= now).is_none()
        {
            return;
        }
        let grace = self.config.node_feature_grace_period.to_std();
        let mut expired = Vec::new();
        let mut later =
            Vec::from_iter(self.deleted_rules().map(|(_, due)| due).filter(|due| *due > now));
        for (name, node) in &mut self.nodes {
            let due = match node.worker {
                // Features that come over gRPC are in no object, so there is none to miss.
                Worker::Unheard(_) if self.serves_grpc => continue,
                Worker::Unheard(since) | Worker::Kept(since, _) => since + grace,
                Worker::Object | Worker::Reported(_) => continue,
            };
            if due > now {
                later.push(due.max(now + GRAIN));
            } else {
                node.worker = Worker::Object;
                expired.push(name.clone());
            }
        }
        self.next_expiry = later.into_iter().min();
        expired.iter().for_each(|name| self.evaluate(name, Lane::Bulk));
    }

    /// The deleted rule objects that still count, each with the time until which it does.
    fn deleted_rules(&self) -> impl Iterator<Item = (&Name, Instant)> {
        let delay = self.config.rule_removal_delay.to_std();
        let waiting = self.rules.entries.iter().filter(|(_, entry)| !entry.confirming);
        waiting.filter_map(move |(name, entry)| Some((name, entry.deleted_at? + delay)))
    }

    /// A deleted rule object whose delay is over. The API server is asked about it before it stops
    /// counting, because deleting the CRD deletes every object too.
    pub(super) fn deletion_to_confirm(&mut self, now: Instant) -> Option<Name> {
        let name = self.deleted_rules().find(|(_, due)| *due <= now)?.0.clone();
        self.rules.entries.get_mut(&name)?.confirming = true;
        Some(name)
    }

    /// Takes the answer to [`Job::ConfirmDeletion`](super::Job::ConfirmDeletion): whether the object
    /// exists, or a "not found" if its whole kind does not.
    pub fn on_deletion_checked(&mut self, name: &str, exists: Result<bool, Error>, now: Instant) {
        let kind_is_gone = exists.as_ref().is_err_and(Error::is_not_found);
        let was_gone = self.rules.kind_is_gone;
        if kind_is_gone && !was_gone {
            tracing::error!(
                "the NodeFeatureRule CRD is gone; nodes are left as they are until it is back"
            );
        }
        self.rules.kind_is_gone = kind_is_gone || was_gone && exists.is_err();
        let delay = self.config.rule_removal_delay.to_std();
        if was_gone && !self.rules.kind_is_gone {
            // The objects get their delay again, to follow their CRD.
            for deleted_at in
                self.rules.entries.values_mut().filter_map(|entry| entry.deleted_at.as_mut())
            {
                *deleted_at = now;
            }
        }
        let Some(entry) = self.rules.entries.get_mut(name).filter(|entry| entry.confirming) else {
            return;
        };
        entry.confirming = false;
        let is_due = entry.deleted_at.is_some_and(|deleted_at| deleted_at + delay <= now);
        if is_due && matches!(exists, Ok(false)) {
            self.rules.entries.remove(name);
            self.metrics.forget_rule(name);
            self.rules_changed();
        } else if is_due {
            entry.deleted_at = (now + ASK_AGAIN).checked_sub(delay).or(Some(now));
        }
        self.expire_at(now);
    }
}
