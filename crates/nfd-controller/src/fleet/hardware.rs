//! Following each node's hardware: telling its changes, and counting it for the metrics.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use nfd_api::NodeFeatureObject;
use nfd_features::{Features, InstanceSet};
use nfd_hardware::{Baseline, Cards, News, PCI, Reason};

use super::hardware_notices::HardwareNotices;
use super::machine::{Machine, Source};
use super::node::{Node, Worker};
use super::node_input::is_workers_object;
use super::worker_pod::WorkerPod;
use super::{Fleet, Lane};
use crate::name::Name;

/// What is kept for the fleet as a whole.
#[derive(Default)]
pub(super) struct Hardware {
    notices: BTreeMap<Reason, HardwareNotices>,
    /// Stands for the PCI devices that the metrics show.
    counted: u64,
}

impl Hardware {
    pub(super) fn due(&self) -> Option<Instant> {
        self.notices.values().filter_map(HardwareNotices::due).min()
    }
}

impl Fleet {
    fn workers_object(&self, node: &Node) -> Option<&NodeFeatureObject> {
        let objects = self.features.of(node.state.name()).iter().map(|object| &**object);
        let mut own = objects.filter(|object| is_workers_object(object, &self.config));
        let is_replaced = matches!(node.worker, Worker::Reported(_));
        own.find(|object| !is_replaced && object.applies_to(node.state.uid()))
    }

    /// Third parties have no say here: a second installation's worker would count each device twice.
    fn workers_features<'a>(&'a self, node: &'a Node) -> Option<&'a Features> {
        let report = match &node.worker {
            Worker::Reported(report) => report,
            Worker::Kept(_, object) => object.report.as_ref().ok()?,
            _ => self.workers_object(node)?.report.as_ref().ok()?,
        };
        Some(&report.features)
    }

    /// Starts to follow a Node that has not been seen before.
    pub(super) fn start_following_machine(&mut self, name: &Name, now: Instant) {
        let Some(object) = self.nodes.get(name).and_then(|node| self.workers_object(node)) else {
            return;
        };
        // Without a watch, a Node is found only after its object.
        let is_earlier = self.has_started() && self.watches_nodes() && object.node_uid.is_none();
        let owner = object.writer.owner;
        if let Some(Node { machine, .. }) = self.nodes.get_mut(name) {
            machine.pod = machine.pod.after(owner, false);
            machine.source = if is_earlier { Source::EarlierObject } else { Source::Object };
        }
        self.tell_changes(name, now);
    }

    /// Follows the worker's own object, which has just been stored in place of `old`.
    pub(super) fn follow_workers_object(
        &mut self,
        name: &Name,
        old: Option<&NodeFeatureObject>,
        lane: Lane,
        now: Instant,
    ) {
        let Some(new) = self.nodes.get(name).and_then(|node| self.workers_object(node)) else {
            return;
        };
        let writer = new.writer;
        let is_same_pod = old.is_some_and(|old| old.writer.pod == writer.pod);
        let reports = old.and_then(|old| old.report.as_ref().ok()).zip(new.report.as_ref().ok());
        let is_rewritten = !is_same_pod || reports.is_some_and(|(old, new)| old != new);
        let Some(Node { machine, .. }) = self.nodes.get_mut(name) else { return };

        // A list does not say whether a worker or the garbage collector came last.
        let pod = machine.pod.after(writer.owner, is_rewritten && lane == Lane::Urgent);
        if machine.pod != pod || old.is_none() {
            machine.pod = pod;
            self.overview.touch();
        }
        let is_same_machine = match machine.source {
            Source::Object => true,
            Source::EarlierObject if !is_rewritten => return self.tell_changes(name, now),
            Source::EarlierObject => is_same_pod && writer.pod.is_some(),
            Source::Grpc => false,
        };
        if !is_same_machine {
            machine.baseline = Baseline::default();
        }
        machine.source = Source::Object;
        self.tell_changes(name, now);
    }

    /// Follows a report over gRPC. An object beside it may be of any age, and is no baseline.
    pub(super) fn follow_workers_report(&mut self, name: &Name, now: Instant) {
        if let Some(Node { machine, .. }) = self.nodes.get_mut(name)
            && machine.source != Source::Grpc
        {
            *machine = Machine { source: Source::Grpc, ..Machine::default() };
        }
        self.tell_changes(name, now);
    }

    /// A standby follows too, so that it has nothing old to tell when it takes over.
    fn tell_changes(&mut self, name: &Name, now: Instant) {
        let Some(node) = self.nodes.get(name) else { return };
        let Some(features) = self.workers_features(node) else { return };
        let mut baseline = node.machine.baseline.clone();
        let news = baseline.update(features, &self.pool);
        let pci = features.instances.get(PCI).map(InstanceSet::digest);
        let Some(node) = self.nodes.get_mut(name) else { return };
        node.machine.baseline = baseline;
        if node.machine.pci != pci {
            node.machine.pci = pci;
            self.overview.touch();
        }
        if !self.leading {
            return;
        }
        let mut by_reason: BTreeMap<Reason, Vec<News>> = BTreeMap::new();
        news.into_iter().for_each(|one| by_reason.entry(one.reason).or_default().push(one));
        for (reason, news) in by_reason {
            let notices =
                self.hardware.notices.entry(reason).or_insert_with(|| HardwareNotices::new(reason));
            self.metrics.hardware.count_change(reason);
            self.notices.extend(notices.add(node.target(), &news, now));
        }
    }

    pub(super) fn sum_up_changes(&mut self, now: Instant) {
        self.notices.extend(self.hardware.notices.values_mut().filter_map(|one| one.sum_up(now)));
    }

    /// Each distinct list of devices is read once, and only if some node's has changed.
    pub(super) fn count_hardware(&mut self) {
        let with_object = self.nodes.values().filter(|node| self.workers_object(node).is_some());
        let stopped = WorkerPod::count_gone(with_object.map(|node| node.machine.pod));
        self.metrics.hardware.stopped_workers.set(stopped as i64);

        let lists = self.nodes.values().filter_map(|node| self.workers_features(node));
        let lists = lists.filter_map(|features| features.instances.get(PCI));
        let mut hasher = DefaultHasher::new();
        lists.clone().for_each(|list| list.hash(&mut hasher));
        if hasher.finish() == self.hardware.counted {
            return;
        }
        let mut distinct: HashMap<&InstanceSet, usize> = HashMap::new();
        lists.for_each(|list| *distinct.entry(list).or_default() += 1);
        let mut cards = Cards::default();
        distinct.into_iter().for_each(|(list, nodes)| cards.add(list, nodes));
        self.metrics.hardware.show(&cards);
        self.hardware.counted = hasher.finish();
    }
}
