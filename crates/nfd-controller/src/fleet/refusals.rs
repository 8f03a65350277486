//! Finding the items of a write that an admission policy refuses, so that the others can land.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use nfd_api::{Backoff, Error};
use nfd_features::AttributeSet;
use nfd_patcher::{NodeState, Options};
use nfd_policy::{Kind, Wanted};

use crate::guards::Key;

/// So many are singled out. Any more are kept together, since searching on only costs requests.
const MOST_REFUSED: usize = 8;
const RETRIES: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(60));

/// Whether the API server objects to what a write holds, rather than to who sends it.
pub(super) fn is_refusal(error: &Error) -> bool {
    let text = error.to_string();
    error.code() == Some(422)
        || ["denied request", "denied the request"].iter().any(|words| text.contains(words))
}

pub(super) struct Refusals {
    /// What was refused, singly but for one group. These are tried again in turn.
    refused: VecDeque<Vec<Key>>,
    /// Parts of refused writes that have yet to be tried, the next one last.
    put_off: Vec<Vec<Key>>,
    /// The last plan tried the first of `refused`.
    is_retrying: bool,
    backoff: Backoff,
    retry_at: Option<Instant>,
}

/// What follows from a refusal.
pub(super) enum Finding {
    /// A part of the write is to be tried next.
    Narrowed,
    Refused(Vec<Key>),
    /// The write cannot be taken apart.
    Hopeless,
}

impl Default for Refusals {
    fn default() -> Self {
        let (refused, put_off) = Default::default();
        Self { refused, put_off, is_retrying: false, backoff: RETRIES, retry_at: None }
    }
}

impl Refusals {
    pub(super) fn retry_at_once(&mut self) {
        self.retry_at = None;
    }

    /// Takes out of the next plan what it should not try.
    pub(super) fn narrow(
        &mut self,
        node: &NodeState,
        wanted: &mut Wanted,
        options: &mut Options,
        now: Instant,
    ) {
        let is_due = self.retry_at.is_none_or(|time| time <= now);
        self.is_retrying = is_due && self.put_off.is_empty() && !self.refused.is_empty();
        let refused = self.refused.iter().skip(if self.is_retrying { 1 } else { 0 });
        for key in refused.chain(&self.put_off).flatten() {
            leave_alone(key, node, wanted);
            // An untracked taint in a plan may be the start-up one.
            let is_untracked_taint = key.kind == Kind::Taint
                && !key.is_on(node)
                && node.untracked(Kind::Taint).get(&key.name).is_some();
            if is_untracked_taint {
                options.has_reported = false;
            }
        }
        if !self.put_off.is_empty() {
            options.has_reported = false;
        }
    }

    /// Takes a plan that landed or was empty. Says when to plan again, unless nothing is left.
    pub(super) fn accepted(&mut self, now: Instant) -> Option<Instant> {
        let went_on = match std::mem::take(&mut self.is_retrying) {
            true => self.refused.pop_front().is_some(),
            false => self.put_off.pop().is_some(),
        };
        if went_on {
            Some(now)
        } else if self.refused.is_empty() {
            None
        } else {
            Some(self.retry_at.unwrap_or(now))
        }
    }

    /// Takes a refused plan. Suspects are put off first, which usually saves the search by halves.
    pub(super) fn refused(
        &mut self,
        keys: Vec<Key>,
        is_suspect: impl Fn(&Key) -> bool,
        now: Instant,
    ) -> Finding {
        let is_retried = |group: &&Vec<Key>| group.iter().any(|key| keys.contains(key));
        let retried = self.refused.front().filter(is_retried).cloned();
        let was_retrying = std::mem::take(&mut self.is_retrying);
        if was_retrying && let Some(group) = retried {
            self.refused.rotate_left(1);
            self.retry_at = Some(now + self.backoff.delay());
            return Finding::Refused(group);
        }
        // Some changes, such as that of a stray allocatable, cannot be left out of a plan.
        let mut left_out = self.refused.iter().chain(&self.put_off).flatten();
        if keys.is_empty() || left_out.any(|key| keys.contains(key)) {
            return Finding::Hopeless;
        }
        let is_full = self.refused.len() >= MOST_REFUSED;
        let has_refused_prefix = |key: &Key| {
            is_full && self.refused.iter().flatten().any(|one| prefix(one) == prefix(key))
        };
        let suspects = keys.iter().filter(|key| is_suspect(key) || has_refused_prefix(key));
        let suspects = Vec::from_iter(suspects.cloned());
        if (1..keys.len()).contains(&suspects.len()) {
            self.put_off.push(suspects);
        } else if keys.len() > 1 && !is_full {
            self.put_off.push(keys[keys.len() / 2..].to_vec());
        } else {
            let is_over = self.refused.len() > MOST_REFUSED;
            match self.refused.iter_mut().max_by_key(|group| group.len()) {
                Some(largest) if is_over => largest.extend(keys.iter().cloned()),
                _ => self.refused.push_back(keys.clone()),
            }
            self.retry_at = Some(now + self.backoff.delay());
            return Finding::Refused(keys);
        }
        Finding::Narrowed
    }
}

fn prefix(key: &Key) -> Option<&str> {
    key.name.split_once('/').map(|(prefix, _)| prefix)
}

/// Wants of one item just what the node has.
fn leave_alone(key: &Key, node: &NodeState, wanted: &mut Wanted) {
    let present = node.tracked(key.kind).get(&key.name);
    let keep = |set: &mut AttributeSet| {
        let others = set.iter().filter(|(name, _)| *name != &*key.name);
        *set = others.chain(present.map(|value| (&*key.name, value))).collect();
    };
    match key.kind {
        Kind::Label => keep(&mut wanted.labels),
        Kind::Annotation => keep(&mut wanted.annotations),
        Kind::ExtendedResource => keep(&mut wanted.extended_resources),
        Kind::Taint => {
            wanted.taints.retain(|taint| taint.name() != *key.name);
            if present.is_some() {
                let on_node = node.taints().iter().find(|taint| taint.name() == *key.name);
                wanted.taints.extend(on_node.cloned());
            }
        }
    }
}
