//! The nodes that seem gone, while they have time to come back.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

/// What is to happen to each such node, and when.
pub(super) struct Waiting<Case> {
    grace: Duration,
    /// Each with the time from which it has been missing.
    nodes: BTreeMap<String, (Instant, Case)>,
}

impl<Case> Waiting<Case> {
    pub(super) fn new(grace: Duration) -> Self {
        Self { grace, nodes: BTreeMap::new() }
    }

    /// A node that is waiting already keeps its time, so frequent passes put nothing off.
    pub(super) fn add(&mut self, node: String, case: Case, now: Instant) {
        let since = self.nodes.get(&node).map_or(now, |(since, _)| *since);
        self.nodes.insert(node, (since, case));
    }

    /// For a node that has been back meanwhile.
    pub(super) fn forget(&mut self, node: &str) {
        self.nodes.remove(node);
    }

    /// How long it is until the first node's time is up.
    pub(super) fn time_left(&self, now: Instant) -> Option<Duration> {
        let first = self.nodes.values().map(|(since, _)| *since).min()?;
        Some(self.grace.saturating_sub(now - first))
    }

    pub(super) fn take_due(&mut self, now: Instant) -> Vec<(String, Case)> {
        let due = self.nodes.extract_if(.., |_, (since, _)| now - *since >= self.grace);
        due.map(|(node, (_, case))| (node, case)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_node_gets_the_grace_period_once_for_each_absence() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut waiting = Waiting::new(Duration::from_secs(90));
        for node in ["gone", "twice"] {
            waiting.add(node.into(), "first pass", at(0));
        }
        waiting.forget("twice");
        for node in ["gone", "twice"] {
            waiting.add(node.into(), "second pass", at(60));
        }
        assert_eq!(waiting.time_left(at(60)), Some(Duration::from_secs(30)));
        assert_eq!(waiting.take_due(at(89)), []);
        assert_eq!(waiting.take_due(at(90)), [("gone".into(), "second pass")]);
        assert_eq!(waiting.time_left(at(90)), Some(Duration::from_secs(60)));
        assert_eq!(waiting.take_due(at(150)), [("twice".into(), "second pass")]);
        assert_eq!(waiting.time_left(at(150)), None);
    }
}
