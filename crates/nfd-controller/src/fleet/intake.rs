//! Taking in what the watches, and workers over gRPC, say.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::{Event, NodeFeatureObject};
use nfd_features::{AttributeSet, FeatureName, Features};
use nfd_patcher::NodeState;
use nfd_policy::{FeatureReport, NodeFacts};
use nfd_rules::{NODE_INFO, NODE_LABEL};

use super::features::CRD_DELETION_LAG;
use super::node::{Node, SyncState, Worker, version};
use super::node_input::is_workers_object;
use super::{Fleet, Lane, Stream};
use crate::ReportError;
use crate::clock::Time;
use crate::guards::Scope;
use crate::name::Name;

impl Fleet {
    pub(super) fn note_stream<T>(&mut self, stream: Stream, event: &Event<T>, now: Instant) {
        match event {
            Event::Watching => self.streams.set_open(stream, true, now),
            Event::Interrupted(_) => self.streams.set_open(stream, false, now),
            _ => {}
        }
    }

    /// Takes an event of the Node watch.
    pub fn on_nodes(&mut self, event: Event<NodeState>, now: Instant) {
        self.note_stream(Stream::Nodes, &event, now);
        match event {
            Event::Listed(states) => {
                let listed: HashSet<&Name> = states.iter().map(NodeState::name).collect();
                let gone: Vec<Name> =
                    self.nodes.keys().filter(|name| !listed.contains(name)).cloned().collect();
                gone.iter().for_each(|name| self.remove_node(name));
                states.into_iter().for_each(|state| self.put_node(state, Lane::Bulk, now));
            }
            Event::Watching => self.streams.watches_nodes = true,
            // A direct read can be ahead of the watch.
            Event::Applied(state) | Event::Deleted(state) if self.knows_newer(&state) => {}
            Event::Applied(state) => self.put_node(state, Lane::Urgent, now),
            Event::Deleted(state) => self.remove_node(state.name()),
            _ => {}
        }
    }

    /// Nodes were listed but may not be watched, so from now on each is read before it is planned.
    pub(crate) fn on_node_watch_denied(&mut self, now: Instant) {
        self.streams.watches_nodes = false;
        self.streams.set_open(Stream::Nodes, true, now);
    }

    pub(super) fn knows_newer(&self, state: &NodeState) -> bool {
        let known =
            self.nodes.get(state.name()).and_then(|node| version(node.state.resource_version()));
        known.zip(version(state.resource_version())).is_some_and(|(known, offered)| known > offered)
    }

    pub(super) fn put_node(&mut self, state: NodeState, lane: Lane, now: Instant) {
        let name = state.name().clone();
        let Some(node) = self.nodes.get_mut(&name).filter(|node| node.state.uid() == state.uid())
        else {
            // With another UID it is a rebuilt machine, and nothing kept of the old one applies.
            self.remove_node(&name);
            let scope = Scope::of(&state, &self.config.guards);
            let mut node = Node::new(state, scope, now);
            let (grace, time) = (self.config.node_feature_grace_period, self.clock.time(now));
            node.joined = self.joined(&node.state, lane, time);
            node.may_be_relabelled = !self.sees_joining(lane)
                && node.joined.is_some_and(|joined| joined.plus(grace.to_std()) < time);
            self.expire_after(now, grace);
            self.nodes.insert(name.clone(), node);
            self.start_following_machine(&name, now);
            self.evaluate(&name, lane);
            return;
        };
        // A state from before the last write says nothing: the same drift may have come again.
        let changed = node.may_be_ahead() || !node.state.plans_like(&state);
        if node.state.is_paused() {
            node.pace.start_afresh();
        }
        let before = std::mem::replace(&mut node.state, state);
        if node.sync == SyncState::Used {
            node.sync = SyncState::Fresh;
        }
        node.note_progress(SyncState::Fresh);
        if changed {
            if node.doubt.is_some() && node.basis.is_none() {
                // What it keeps is what it has.
                self.evaluate(&name, lane);
            }
            self.node_changed();
            self.check(&name, lane);
        }
        self.follow_facts(&name, before.facts(), lane, now);
        // What a node loses by leaving a pool counts there, so it moves when that is accepted.
        if changed
            && !self.to_evaluate.contains(&name)
            && let Some(node) = self.nodes.get_mut(&name).filter(|node| node.doubt.is_none())
        {
            node.scope = Scope::of(&node.state, &self.config.guards);
        }
    }

    /// A change of the Node's labels or info is news as a report is, and passes the same guards.
    fn follow_facts(&mut self, name: &Name, before: &NodeFacts, lane: Lane, now: Instant) {
        let Some(node) = self.nodes.get(name).filter(|node| node.state.facts() != before) else {
            return;
        };
        let is_referenced = node.latest().is_some_and(|outcome| {
            let of_node = |feature: &FeatureName| [NODE_LABEL, NODE_INFO].contains(&&**feature);
            outcome.summary.referenced.as_ref().is_none_or(|all| all.iter().any(of_node))
        });
        let matters = is_referenced || before.differs_for(node.state.facts(), self.all_rules());
        // Labels that come just after registration belong to a scale-up. Later ones do not.
        let (grace, now) = (self.config.node_feature_grace_period.to_std(), self.clock.time(now));
        if matters && let Some(node) = self.nodes.get_mut(name) {
            node.joined = node.joined.filter(|joined| joined.plus(grace) > now);
        }
        self.evaluate_if_needed(name, matters, lane);
    }

    /// The guards count what nodes have.
    pub(super) fn node_changed(&mut self) {
        let counts_nodes = !self.to_evict.is_empty() || !self.eviction_guard.is_idle();
        if counts_nodes || !self.doubts.is_empty() || self.trials.joint.is_some() {
            self.ask_guards();
        }
    }

    /// Whether a new Node in this lane comes from the watch, and not from a list.
    fn sees_joining(&self, lane: Lane) -> bool {
        lane == Lane::Urgent && self.watches_nodes()
    }

    /// When a Node registered, if its worker's first report may be yet to come.
    fn joined(&self, node: &NodeState, lane: Lane, now: Time) -> Option<Time> {
        let created: Option<Time> = node.creation_timestamp().and_then(|text| text.parse().ok());
        if self.sees_joining(lane) {
            // The timestamp is cut to a second.
            return Some(created.map_or(now, |time| time.plus(Duration::from_secs(1)).min(now)));
        }
        let grace = self.config.node_feature_grace_period.to_std();
        let created = created.unwrap_or(Time::MIN);
        (!node.tracks_anything() || created.plus(grace) > now).then_some(created)
    }

    pub(super) fn remove_node(&mut self, name: &Name) {
        if self.nodes.remove(name).is_none() {
            return;
        }
        self.answer_report(name, Err(ReportError::UnknownNode));
        self.to_evaluate.remove(name);
        self.to_check.remove(name);
        self.awaiting_verdict.remove(name);
        self.doubts.remove(name);
        self.to_evict.remove(name);
        self.trials.forget(name);
        self.loss_guard.forget(name);
        self.eviction_guard.forget(name);
        self.ask_guards();
    }

    /// Takes an event of the NodeFeature watch.
    pub fn on_features(&mut self, event: Event<NodeFeatureObject>, now: Instant) {
        self.note_stream(Stream::Features, &event, now);
        match event {
            Event::Listed(objects) => {
                for gone in self.features.missing_from(&objects) {
                    self.miss_features(&gone, Lane::Bulk, now);
                }
                objects.into_iter().for_each(|object| self.put_features(object, Lane::Bulk, now));
            }
            Event::Applied(object) => {
                // Without a watch on Nodes, this is the only sign that one has joined or come back.
                if self.active && !self.watches_nodes() {
                    self.to_look_up.extend(object.node.clone());
                }
                self.put_features(object, Lane::Urgent, now);
            }
            Event::Deleted(object) => self.miss_features(&object, Lane::Urgent, now),
            Event::Interrupted(error) if error.is_not_found() && self.has_started() => {
                self.block_publishing(now)
            }
            _ => {}
        }
    }

    fn miss_features(&mut self, object: &NodeFeatureObject, lane: Lane, now: Instant) {
        if !is_workers_object(object, &self.config) {
            self.features.mark_absent(object, now);
            if self.publishing.is_blocked() {
                self.features.blame_outage(now);
            }
            self.expire_at(now + CRD_DELETION_LAG);
        } else if let Some(stored) = self.features.remove(object) {
            self.lose_features(stored, lane, now);
        }
    }

    fn put_features(&mut self, mut object: NodeFeatureObject, lane: Lane, now: Instant) {
        let mut old = self.features.remove(&object);
        if let Some(moved) = old.take_if(|old| old.node != object.node) {
            self.lose_features(moved, lane, now);
        }
        let Some(name) = object.node.clone() else { return };
        if let Err(error) = &object.report {
            tracing::warn!(
                "NodeFeature {}/{} cannot be read, so nothing of it changes: {error}",
                object.namespace,
                object.name
            );
            let kept = match self.nodes.get(&name).map(|node| &node.worker) {
                Some(Worker::Kept(_, kept)) if is_workers_object(&object, &self.config) => {
                    Some(kept)
                }
                _ => None,
            };
            // What was said of an earlier Node of this name must not pass for this one's.
            if let Some(old) = old.as_ref().or(kept).filter(|old| old.node_uid == object.node_uid) {
                object.report.clone_from(&old.report);
            }
        }
        let mut matters = old.as_ref().is_none_or(|old| self.matters(&name, old, &object));
        let is_own = is_workers_object(&object, &self.config);
        if is_own
            && old.as_ref().is_none_or(|old| !old.says_the_same(&object))
            && let Some(node) = self.nodes.get_mut(&name)
            && object.applies_to(node.state.uid())
        {
            if !matches!(node.worker, Worker::Object) {
                matters = true;
            }
            node.worker = Worker::Object;
        }
        self.features.insert(object);
        if is_own {
            self.follow_workers_object(&name, old.as_deref(), lane, now);
        }
        self.evaluate_if_needed(&name, matters, lane);
    }

    /// Evaluates a node whose input has changed, unless its outcome is sure to stay.
    fn evaluate_if_needed(&mut self, name: &Name, matters: bool, lane: Lane) {
        let Some(node) = self.nodes.get(name) else { return };
        if matters || node.doubt.is_some() || self.trials.is_trying() {
            self.evaluate(name, lane);
        } else if node.basis.is_some() && !self.to_evaluate.contains(name) {
            let node_input = self.latest_input(node);
            self.nodes.entry(name.clone()).and_modify(|node| node.basis = Some(node_input));
        }
    }

    /// Whether the node's outcome could differ between two versions of one object.
    fn matters(&self, node: &str, old: &NodeFeatureObject, new: &NodeFeatureObject) -> bool {
        match (&old.report, &new.report) {
            (Ok(before), Ok(after))
                if (&old.node_uid, old.by_worker) == (&new.node_uid, new.by_worker) =>
            {
                self.reports_differ(node, before, after)
            }
            _ => true,
        }
    }

    fn reports_differ(&self, node: &str, before: &FeatureReport, after: &FeatureReport) -> bool {
        let outcome = self.nodes.get(node).and_then(|node| node.outcome.as_ref());
        let referenced = outcome.map(|outcome| &outcome.summary.referenced);
        if referenced == Some(&None) {
            return before != after;
        }
        let referenced = referenced.into_iter().flatten().flatten();
        let mut read = self.reads.iter().map(String::as_str).chain(referenced.map(|name| &**name));
        before.labels != after.labels
            || read.any(|name| before.features.get(name) != after.features.get(name))
    }

    fn lose_features(&mut self, object: Arc<NodeFeatureObject>, lane: Lane, now: Instant) {
        let Some(name) = object.node.clone() else { return };
        let grace = self.config.node_feature_grace_period;
        if is_workers_object(&object, &self.config)
            && grace.positive().is_some()
            && let Some(node) =
                self.nodes.get_mut(&name).filter(|node| object.applies_to(node.state.uid()))
            && !matches!(node.worker, Worker::Reported(_))
        {
            node.worker = if object.report.is_ok() {
                Worker::Kept(now, object)
            } else {
                Worker::Unheard(now)
            };
            self.expire_after(now, grace);
            self.publishing.ask_soon(now);
        }
        self.evaluate(&name, lane);
    }

    /// Takes what a worker reports over gRPC. Unless it is refused here, the answer comes in `report_answers`.
    pub(crate) fn on_report(
        &mut self,
        name: &Name,
        labels: &AttributeSet,
        features: Features,
        now: Instant,
    ) -> Result<(), ReportError> {
        if !self.active {
            return Err(ReportError::NotWriting);
        }
        let mut report = FeatureReport::new(self.config.namespace.as_str(), name.clone());
        report.labels = self.pool.share_attributes(labels);
        report.features = features;
        self.pool.share(&mut report.features);
        let matters = match self.nodes.get(name).map(|node| &node.worker) {
            Some(Worker::Reported(before)) => self.reports_differ(name, before, &report),
            _ => true,
        };
        let Some(node) = self.nodes.get_mut(name) else {
            if !self.watches_nodes() {
                self.to_look_up.insert(name.clone());
            }
            return Err(ReportError::UnknownNode);
        };
        node.worker = Worker::Reported(report.into());
        node.require_fresh_read();
        self.awaiting_answer.insert(name.clone());
        self.follow_workers_report(name, now);
        self.evaluate_if_needed(name, matters, Lane::Urgent);
        self.check(name, Lane::Urgent);
        Ok(())
    }
}
