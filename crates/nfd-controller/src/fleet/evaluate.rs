//! Running the rules on the nodes that need it, and guarding against mass eviction.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_features::Features;
use nfd_policy::{Report, RuleSet, Wanted, decide_observed, held_evictions, merge_features};
use nfd_rules::Evaluation;

use super::node::{Node, Outcome, Worker};
use super::summary::Summary;
use super::{Fleet, Lane, Name};

/// Evaluation gives way this often, so that watches, writes and the Lease keep going.
const SLICE: Duration = Duration::from_millis(5);

#[derive(Default)]
pub(super) struct Guard {
    /// The nodes that want a `NoExecute` taint which the guard covers.
    candidates: BTreeSet<Name>,
    /// Nodes whose write waits until the whole fleet has been evaluated.
    pub(super) waiting: BTreeSet<Name>,
    /// The keys that are held back, with the number of nodes that each would hit.
    pub(super) held: BTreeMap<String, usize>,
    /// The number of nodes. It does not grow during a hold, or new nodes would release the taint.
    fleet_size: usize,
    pub(super) is_stale: bool,
}

impl Guard {
    pub(super) fn forget(&mut self, node: &Name) {
        self.candidates.remove(node);
        self.waiting.remove(node);
        self.is_stale = true;
    }
}

impl Fleet {
    pub(super) fn evaluate(&mut self, name: &Name, lane: Lane) {
        if self.nodes.contains_key(name) {
            self.to_evaluate.push(name, lane);
        }
    }

    pub(super) fn evaluate_all(&mut self) {
        self.nodes.keys().for_each(|name| self.to_evaluate.push(name, Lane::Bulk));
        self.overview.touch();
    }

    /// Returns whether nodes are left over.
    pub(super) fn evaluate_some(&mut self) -> bool {
        let start = Instant::now();
        while let Some((name, lane)) = self.to_evaluate.pop() {
            if self.evaluate_now(&name) {
                self.check(&name, lane);
            }
            if start.elapsed() >= SLICE && !self.to_evaluate.is_empty() {
                return true;
            }
        }
        self.update_guard();
        false
    }

    /// Returns whether the node needs a new plan.
    pub(super) fn evaluate_now(&mut self, name: &Name) -> bool {
        let uid = self.nodes.get(name).map_or("", |node| node.state.uid());
        let mut objects = self.features.of(name).iter();
        let has_object = objects.any(|object| self.is_workers(object) && object.applies_to(uid));
        let Some(node) = self.nodes.get_mut(name) else { return false };
        if has_object && matches!(node.worker, Worker::Unheard(_)) {
            node.worker = Worker::Object;
        }
        let (wanted, summary) = self.decide(name, &self.nodes[name]);
        let summary = self.share_summary(summary);
        if summary.guarded.is_empty() {
            self.guard.candidates.remove(name);
        } else {
            self.guard.candidates.insert(name.clone());
        }
        self.guard.is_stale = true;
        self.overview.touch();

        let Some(node) = self.nodes.get_mut(name) else { return false };
        let changed = (node.outcome.as_ref())
            .is_none_or(|old| old.wanted != wanted || !old.summary.plans_like(&summary));
        if changed {
            node.pace.start_afresh();
        }
        node.outcome = Some(Outcome { wanted, summary });
        changed
    }

    fn decide(&self, name: &str, node: &Node) -> (Wanted, Summary) {
        let stand_in = match &node.worker {
            Worker::Kept(_, report) => {
                Some(&**report).filter(|report| self.selects(&report.namespace))
            }
            Worker::Reported(report) => Some(&**report),
            Worker::Object | Worker::Unheard(_) => None,
        };
        let objects = self.features.of(name).iter().filter(|object| {
            let is_replaced = stand_in.is_some() && self.is_workers(object);
            !is_replaced && object.applies_to(node.state.uid()) && self.selects(&object.namespace)
        });
        let reports: Vec<&Report> = objects
            .clone()
            .filter_map(|object| object.report.as_ref().ok())
            .chain(stand_in)
            .collect();

        let mut lap = Instant::now();
        let sets = self.rules.sets().map(|(_, set)| set);
        let decision = decide_observed(&self.config, name, reports.iter().copied(), sets, |set| {
            let start = std::mem::replace(&mut lap, Instant::now());
            self.metrics.time_rule(set.name(), lap - start);
        });
        self.metrics.count_decision(&decision);

        let mut summary =
            Summary::new(&decision, |object| self.rules.entries.get(object)?.rules.as_ref());
        let has_object = objects.clone().any(|object| self.is_workers(object));
        summary.has_worker = has_object || matches!(node.worker, Worker::Reported(_));
        summary.is_incomplete = matches!(node.worker, Worker::Unheard(_))
            || objects.clone().any(|object| object.report.is_err())
            || self.rules.has_unknown();
        if summary.has_worker {
            let others = objects.filter(|object| object.by_worker && !self.is_workers(object));
            others.for_each(|object| summary.note_leftover(object));
        }
        if !self.groups.entries.is_empty() && !reports.is_empty() {
            let features = merge_features(&self.config, reports);
            for (key, set) in self.groups.sets() {
                summary.note_group(key, membership(set, &features));
            }
        }

        let mut wanted = decision.wanted;
        for set in [&mut wanted.labels, &mut wanted.annotations, &mut wanted.extended_resources] {
            *set = self.pool.share_attributes(set);
        }
        (wanted, summary)
    }

    fn share_summary(&mut self, summary: Summary) -> Arc<Summary> {
        if let Some(shared) = self.summaries.get(&summary) {
            return shared.clone();
        }
        if self.summaries.len() > 2 * self.nodes.len() {
            self.summaries.retain(|summary| Arc::strong_count(summary) > 1);
        }
        let shared = Arc::new(summary);
        self.summaries.insert(shared.clone());
        shared
    }

    /// Needs every node to be evaluated, since it counts them.
    pub(super) fn update_guard(&mut self) {
        let mut to_check = std::mem::take(&mut self.guard.waiting);
        if std::mem::take(&mut self.guard.is_stale) {
            let candidates = self.guard.candidates.iter().filter_map(|name| self.nodes.get(name));
            let keys: Vec<&str> = candidates.flat_map(guarded_evictions).collect();
            let is_unknown =
                |node: &&Node| node.outcome.as_ref().is_some_and(|one| one.summary.is_incomplete);
            let unknown =
                if keys.is_empty() { 0 } else { self.nodes.values().filter(is_unknown).count() };
            let most = if self.guard.held.is_empty() { usize::MAX } else { self.guard.fleet_size };
            self.guard.fleet_size = self.nodes.len().min(most);
            let held = held_evictions(&self.config, self.guard.fleet_size, unknown, keys);
            if !held.keys().eq(self.guard.held.keys()) {
                to_check.clone_from(&self.guard.candidates);
            }
            if held != self.guard.held {
                self.guard.held = held;
                self.overview.touch();
            }
        }
        to_check.iter().for_each(|name| self.check(name, Lane::Bulk));
    }
}

/// The keys of the `NoExecute` taints that the node would newly get, and that no rule object allows.
pub(super) fn guarded_evictions(node: &Node) -> impl Iterator<Item = &str> {
    let outcome = node.outcome.as_ref().filter(|outcome| !outcome.summary.is_incomplete);
    outcome.into_iter().flat_map(|outcome| {
        let keys = node.state.new_evictions(&outcome.wanted).map(|taint| taint.key.as_str());
        keys.filter(|key| outcome.summary.guarded.iter().any(|(guarded, _)| guarded == key))
    })
}

/// Whether any of a group's rules matches, and the first failure.
fn membership(group: &RuleSet, features: &Features) -> (bool, Option<String>) {
    let mut evaluation = Evaluation::new(features);
    let (mut is_member, mut failure) = (false, None);
    for rule in group.rules() {
        match evaluation.run(rule) {
            Ok(outputs) => is_member |= outputs.is_some(),
            Err(error) => {
                failure =
                    failure.or_else(|| Some(format!("rule {:?} failed: {error}", rule.spec().name)))
            }
        }
    }
    (is_member, failure)
}
