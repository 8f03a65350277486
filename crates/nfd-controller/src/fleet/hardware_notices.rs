//! Putting changes of hardware into words, at a rate that people can read.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use nfd_hardware::{News, Reason};

use crate::events::{Cause, Notice, Target, listed, shortened};

/// So many reports are told one by one in a period. The rest are summed up, once in a period.
const TOLD_PER_PERIOD: usize = 10;
const PERIOD: Duration = Duration::from_secs(60);
/// How long a sum waits for more.
const GATHER: Duration = Duration::from_secs(10);
/// How many different changes one message names, and how many nodes a sum names for each.
const MOST_GISTS: usize = 6;
const MOST_NAMES: usize = 3;

/// The changes of one kind. Each kind has its own, so that a rollout does not bury a lost GPU.
pub(super) struct HardwareNotices {
    cause: Cause,
    /// What was told within the last period.
    told: Vec<(Instant, Notice)>,
    sum: Option<Sum>,
    last_sum: Option<Instant>,
}

struct Sum {
    due: Instant,
    /// An Event has to be on something, so it is on the first of the nodes.
    target: Target,
    nodes: BTreeSet<String>,
    gists: BTreeMap<String, BTreeSet<String>>,
    has_other_gists: bool,
}

impl HardwareNotices {
    pub(super) fn new(reason: Reason) -> Self {
        Self { cause: reason.into(), told: Vec::new(), sum: None, last_sum: None }
    }

    /// Takes what one report brought, and gives what is to be told now.
    pub(super) fn add(&mut self, target: Target, news: &[News], now: Instant) -> Option<Notice> {
        let notice = Notice::whole(target.clone(), self.cause, message(news));
        self.told.retain(|(time, _)| now < *time + PERIOD);
        // A port that flaps must not use up the turns of other nodes.
        if self.told.iter().any(|(_, told)| *told == notice) {
            return None;
        }
        if self.told.len() < TOLD_PER_PERIOD {
            self.told.push((now, notice.clone()));
            return Some(notice);
        }
        let node = target.name.clone();
        tracing::debug!("Node {node}: {}", notice.message);
        let sum = self.sum.get_or_insert_with(|| Sum {
            due: self.last_sum.map_or(now, |last| last + PERIOD).max(now + GATHER),
            target,
            nodes: BTreeSet::new(),
            gists: BTreeMap::new(),
            has_other_gists: false,
        });
        for gist in news.iter().map(|one| printable(&one.gist)) {
            if sum.gists.len() < MOST_GISTS || sum.gists.contains_key(&gist) {
                sum.gists.entry(gist).or_default().insert(node.clone());
            } else {
                sum.has_other_gists = true;
            }
        }
        sum.nodes.insert(node);
        None
    }

    pub(super) fn due(&self) -> Option<Instant> {
        self.sum.as_ref().map(|sum| sum.due)
    }

    pub(super) fn sum_up(&mut self, now: Instant) -> Option<Notice> {
        let sum = self.sum.take_if(|sum| sum.due <= now)?;
        self.last_sum = Some(now);
        let gists = sum.gists.iter().map(|(gist, nodes)| {
            let names = listed(nodes.iter().take(MOST_NAMES)).unwrap_or_default();
            match nodes.len().saturating_sub(MOST_NAMES) {
                0 => format!("{gist} on {names}"),
                more => format!("{gist} on {names} and {more} more"),
            }
        });
        let gists = gists.chain(sum.has_other_gists.then(|| "and other changes".into()));
        let (count, gists) = (sum.nodes.len(), Vec::from_iter(gists).join("; "));
        let message = format!("summed up for {count} of the fleet's nodes: {gists}");
        Some(Notice::whole(sum.target, self.cause, message))
    }
}

/// Like changes are named once, with all their places.
fn message(news: &[News]) -> String {
    let mut gists: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut has_others = false;
    for News { gist, place, .. } in news {
        if let Some((_, places)) = gists.iter_mut().find(|(known, _)| known == gist) {
            places.extend(place.as_deref());
        } else if gists.len() < MOST_GISTS {
            gists.push((gist, Vec::from_iter(place.as_deref())));
        } else {
            has_others = true;
        }
    }
    let parts = gists.into_iter().map(|(gist, places)| match listed(places.into_iter()) {
        Some(places) => format!("{}: {}", printable(gist), printable(&places)),
        None => printable(gist),
    });
    Vec::from_iter(parts.chain(has_others.then(|| "and other changes".into()))).join("; ")
}

/// The words are a node's own, and must not start a line of the log.
fn printable(text: &str) -> String {
    shortened(text.replace(char::is_control, " "))
}
