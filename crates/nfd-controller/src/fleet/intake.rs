//! Taking in what the watches, and workers over gRPC, say.

use std::collections::HashSet;
use std::time::Instant;

use nfd_api::{Event, GroupStatus, NodeFeatureObject, RuleStatus, RulesObject};
use nfd_features::{AttributeSet, Features};
use nfd_patcher::NodeState;
use nfd_policy::Report;

use super::node::{Node, Worker, version};
use super::{Fleet, Lane, Name, Stream};
use crate::ReportError;

impl Fleet {
    fn note_stream<T>(&mut self, stream: Stream, event: &Event<T>, now: Instant) {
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
            let node = Node::new(state, now);
            if matches!(node.worker, Worker::Unheard(_)) {
                self.expire_after(now, self.config.node_feature_grace_period);
            }
            self.nodes.insert(name.clone(), node);
            self.evaluate(&name, lane);
            return;
        };
        // A state from before the last write says nothing: the same drift may have come again.
        let changed = node.behind.is_some() || !node.state.plans_like(&state);
        if node.state.is_paused() {
            node.pace.start_afresh();
        }
        node.state = state;
        node.fresh = true;
        node.note_progress();
        self.guard.is_stale |= changed;
        if changed || node.check_again {
            self.check(&name, lane);
        }
    }

    pub(super) fn remove_node(&mut self, name: &Name) {
        let Some(node) = self.nodes.remove(name) else { return };
        if node.awaited {
            self.settled.push((name.clone(), Err(ReportError::UnknownNode)));
        }
        self.to_evaluate.remove(name);
        self.to_check.remove(name);
        self.guard.forget(name);
        self.overview.touch();
    }

    /// Takes an event of the NodeFeature watch.
    pub fn on_features(&mut self, event: Event<NodeFeatureObject>, now: Instant) {
        self.note_stream(Stream::Features, &event, now);
        match event {
            Event::Listed(objects) => {
                for gone in self.features.missing_from(&objects) {
                    self.features.remove(&gone);
                    self.lose_features(gone, Lane::Bulk, now);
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
            Event::Deleted(object) => {
                if let Some(stored) = self.features.remove(&object) {
                    self.lose_features(stored, Lane::Urgent, now);
                }
            }
            _ => {}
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
            if let Some(old) = &old {
                object.report.clone_from(&old.report);
            }
        }
        let mut matters = old.as_ref().is_none_or(|old| self.matters(&name, old, &object));
        if self.is_workers(&object)
            && old.as_ref() != Some(&object)
            && let Some(node) = self.nodes.get_mut(&name)
            && object.applies_to(node.state.uid())
        {
            matters |=
                !matches!(std::mem::replace(&mut node.worker, Worker::Object), Worker::Object);
        }
        self.features.insert(object);
        if matters {
            self.evaluate(&name, lane);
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

    fn reports_differ(&self, node: &str, before: &Report, after: &Report) -> bool {
        let outcome = self.nodes.get(node).and_then(|node| node.outcome.as_ref());
        let referenced = outcome.into_iter().flat_map(|outcome| &outcome.summary.referenced);
        let mut read = self.reads.iter().map(String::as_str).chain(referenced.map(|name| &**name));
        before.labels != after.labels
            || read.any(|name| before.features.get(name) != after.features.get(name))
    }

    fn lose_features(&mut self, object: NodeFeatureObject, lane: Lane, now: Instant) {
        let Some(name) = object.node.clone() else { return };
        let grace = self.config.node_feature_grace_period;
        if self.is_workers(&object)
            && grace.positive().is_some()
            && let Some(node) =
                self.nodes.get_mut(&name).filter(|node| object.applies_to(node.state.uid()))
            && !matches!(node.worker, Worker::Reported(_))
        {
            node.worker = object
                .report
                .map_or(Worker::Unheard(now), |report| Worker::Kept(now, Box::new(report)));
            self.expire_after(now, grace);
        }
        self.evaluate(&name, lane);
    }

    pub(super) fn is_workers(&self, object: &NodeFeatureObject) -> bool {
        *object.namespace == self.config.namespace && object.node.as_ref() == Some(&object.name)
    }

    /// Takes an event of the NodeFeatureRule watch.
    pub fn on_rules(&mut self, event: Event<RulesObject<RuleStatus>>, now: Instant) {
        self.note_stream(Stream::Rules, &event, now);
        let had_unknown = self.rules.has_unknown();
        if self.rules.apply("NodeFeatureRule", event, now)
            || had_unknown != self.rules.has_unknown()
        {
            self.rules_changed();
        }
        self.next_expiry = Some(now);
        self.overview.touch();
    }

    pub(crate) fn on_groups(&mut self, event: Event<RulesObject<GroupStatus>>, now: Instant) {
        self.note_stream(Stream::Groups, &event, now);
        let changed = self.groups.apply("NodeFeatureGroup", event, now);
        let count = self.groups.entries.len();
        self.groups.entries.retain(|_, group| group.deleted_at.is_none());
        if changed || count != self.groups.entries.len() {
            self.rules_changed();
        }
        self.overview.touch();
    }

    pub(super) fn rules_changed(&mut self) {
        let sets = self.rules.sets().chain(self.groups.sets());
        self.reads = sets
            .flat_map(|(_, set)| set.rules())
            .flat_map(|rule| rule.reads())
            .map(Into::into)
            .collect();
        self.evaluate_all();
    }

    pub(crate) fn on_namespaces(&mut self, event: Event<(String, AttributeSet)>, now: Instant) {
        self.note_stream(Stream::Namespaces, &event, now);
        let changed = match event {
            Event::Listed(namespaces) => {
                self.namespaces = namespaces.into_iter().collect();
                true
            }
            Event::Applied((name, labels)) => {
                let was_selected = self.selects(&name);
                self.namespaces.insert(name.clone(), labels);
                was_selected != self.selects(&name)
            }
            // Its NodeFeatures are deleted before it is.
            Event::Deleted((name, _)) => {
                self.namespaces.remove(&name);
                false
            }
            _ => false,
        };
        if changed {
            self.evaluate_all();
        }
    }

    /// Whether the NodeFeatures in a namespace count.
    pub(super) fn selects(&self, namespace: &str) -> bool {
        let selector = self.config.restrictions.node_feature_namespace_selector.as_ref();
        selector.is_none_or(|selector| {
            self.namespaces.get(namespace).is_some_and(|labels| selector.selects(labels))
        })
    }

    /// Takes what a worker reports over gRPC. Unless it is refused here, the answer comes in `settled`.
    pub(crate) fn on_report(
        &mut self,
        name: &Name,
        labels: &AttributeSet,
        features: Features,
    ) -> Result<(), ReportError> {
        if !self.active {
            return Err(ReportError::NotWriting);
        }
        let mut report = Report::new(self.config.namespace.as_str(), name.clone());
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
        node.worker = Worker::Reported(Box::new(report));
        node.awaited = true;
        node.fresh = false;
        if matters {
            self.evaluate(name, Lane::Urgent);
        }
        self.check(name, Lane::Urgent);
        Ok(())
    }
}
