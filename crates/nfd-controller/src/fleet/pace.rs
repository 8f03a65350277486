//! How soon one node may be written again.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use nfd_api::{Backoff, Error};
use nfd_patcher::Plan;

/// Once a burst is used up, a node gets one write in this time, so that churn merges.
const INTERVAL: Duration = Duration::from_secs(1);
/// How many writes may follow a first one at once.
const BURST: u32 = 3;
/// This many repairs of one key within `FIGHT_INTERVAL` make a fight.
const REPAIRS: u32 = 5;
/// In a fight, the time between writes.
const FIGHT_INTERVAL: Duration = Duration::from_secs(60);
/// A fight is over when the key has been left alone for this long.
const FIGHT_ENDS_AFTER: Duration = Duration::from_secs(150);

const RETRIES: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(60));

pub(super) struct Pace {
    pub(super) created: Instant,
    /// When the writes so far would have been done, at one per interval.
    paid_until: Instant,
    /// The node has had what is wanted now, so a difference is someone else's doing.
    converged: bool,
    /// The backoff, and when to try again.
    failing: Option<Box<(Backoff, Instant)>>,
    repairs: BTreeMap<String, Repairs>,
}

struct Repairs {
    count: u32,
    first: Instant,
    last: Instant,
}

impl Repairs {
    fn is_fight(&self) -> bool {
        self.count >= REPAIRS
    }

    fn is_current(&self, now: Instant) -> bool {
        if self.is_fight() {
            now < self.last + FIGHT_ENDS_AFTER
        } else {
            now < self.first + FIGHT_INTERVAL
        }
    }
}

/// What a plan changes, for telling one fight from another.
fn keys(plan: &Plan) -> impl Iterator<Item = String> {
    let items = plan.changes.iter().map(|change| format!("{} {}", change.kind, change.name));
    items.chain(plan.changes.is_empty().then(|| "the tracking annotations".to_owned()))
}

impl Pace {
    pub(super) fn new(now: Instant) -> Self {
        Self {
            created: now,
            paid_until: now,
            converged: false,
            failing: None,
            repairs: BTreeMap::new(),
        }
    }

    /// Something else is wanted now: the next write is no repair, and is worth trying at once.
    pub(super) fn start_afresh(&mut self) {
        self.converged = false;
        if let Some(failing) = &mut self.failing {
            failing.1 = self.created;
        }
    }

    pub(super) fn converged(&mut self) {
        self.converged = true;
        self.failing = None;
    }

    pub(super) fn expect_convergence(&mut self) {
        self.converged = true;
    }

    pub(super) fn expect_more(&mut self) {
        self.converged = false;
    }

    pub(super) fn is_converged(&self) -> bool {
        self.converged
    }

    pub(super) fn retry_at(&self) -> Option<Instant> {
        self.failing.as_ref().map(|failing| failing.1)
    }

    /// The earliest time for a write, if there are no failures or fights to wait out.
    pub(super) fn next_write(&self) -> Option<Instant> {
        self.paid_until.checked_sub(INTERVAL * BURST)
    }

    /// If all that a repair would change is being fought over: those keys, and the time of the next
    /// write.
    pub(super) fn fight(&self, plan: &Plan, now: Instant) -> Option<(Vec<String>, Instant)> {
        if !self.converged || self.repairs.is_empty() {
            return None;
        }
        let keys: Vec<String> = keys(plan).collect();
        let fights = keys
            .iter()
            .map(|key| self.repairs.get(key).filter(|one| one.is_fight() && one.is_current(now)));
        let last = fights.collect::<Option<Vec<_>>>()?.iter().map(|fight| fight.last).min()?;
        Some((keys, last + FIGHT_INTERVAL))
    }

    pub(super) fn wrote(&mut self, plan: &Plan, was_repair: bool, now: Instant) {
        self.paid_until = self.paid_until.max(now) + INTERVAL;
        self.failing = None;
        self.repairs.retain(|_, repairs| repairs.is_current(now));
        if !was_repair {
            return;
        }
        for key in keys(plan) {
            let repairs =
                self.repairs.entry(key).or_insert(Repairs { count: 0, first: now, last: now });
            repairs.count = repairs.count.saturating_add(1);
            repairs.last = now;
        }
    }

    /// Notes a failure, and says whether it is the first in a row.
    pub(super) fn failed(&mut self, error: &Error, now: Instant) -> bool {
        let is_first = self.failing.is_none();
        let (backoff, retry_at) =
            &mut **self.failing.get_or_insert_with(|| Box::new((RETRIES, now)));
        *retry_at = now + backoff.delay_after(error);
        is_first
    }
}
