//! A master that writes nothing, so that the tools get their answers from the master's own code.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use nfd_api::{Event, NodeFeatureObject, RuleStatus};
use nfd_patcher::{NodeState, Options, plan};
use nfd_policy::{Config, Input, Wanted};

pub use super::holds::{HeldChange, HeldLoss, HeldTaint};
use super::node::{Node, Worker};
use super::node_input::Silence;
pub use super::rules::RuleObject;
use super::setup::Setup;
use super::{Fleet, Stream};
use crate::clock::{Clock, Time};
use crate::guards::Key;
use crate::name::Name;
use crate::{Settings, status};

/// What a master lists when it starts.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Cluster {
    /// The Nodes.
    pub nodes: Vec<NodeState>,
    /// The NodeFeatures.
    pub features: Vec<NodeFeatureObject>,
    /// The NodeFeatureRules.
    pub rules: Vec<RuleObject>,
    /// The namespaces whose NodeFeatures count, if not all do.
    pub namespaces: Option<BTreeSet<String>>,
    /// The time; the present one if none is given.
    pub now: Option<SystemTime>,
}

/// What the master wants of one node.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Aim {
    /// What its plan is made from.
    pub wanted: Wanted,
    /// What that plan leaves alone.
    pub options: Options,
    /// Its worker has yet to report, so the rules that read `rule.matched` are left out.
    pub is_unheard: bool,
}

/// A master that has started on a cluster, and has judged all that it found.
pub struct Preview {
    fleet: Fleet,
    now: Instant,
}

impl Preview {
    /// What the running master remembers is read from the rules' status, or inferred from the nodes.
    pub fn new(config: Arc<Config>, cluster: Cluster) -> Self {
        let Cluster { nodes, features, rules, namespaces, now: time } = cluster;
        let mut config = Arc::unwrap_or_clone(config);
        config.restrictions.node_feature_namespace_selector = None;
        let mut fleet = Fleet::new(config.into(), &Settings::default(), Default::default());
        let now = Instant::now();
        fleet.set_clock(now, time.unwrap_or_else(SystemTime::now));
        fleet.policy.namespaces = namespaces.map(Arc::new);
        fleet.is_preview = true;
        fleet.on_nodes(Event::Listed(nodes), now);
        fleet.on_features(Event::Listed(features), now);
        fleet.put_rules(rules, now);
        for stream in [Stream::Nodes, Stream::Features, Stream::Rules] {
            fleet.streams.set_open(stream, true, now);
        }
        fleet.start(fleet.clock.time(now));
        fleet.guess_silences(fleet.clock.time(now));
        let mut preview = Self { fleet, now };
        preview.settle();
        preview
    }

    fn settle(&mut self) {
        while self.fleet.advance(self.now) {}
        self.fleet.drop_proven_stand_ins();
    }

    /// Applies rule objects, and deletes others.
    pub fn change(&mut self, apply: Vec<RuleObject>, delete: &[String]) {
        self.fleet.put_rules(apply, self.now);
        self.settle();
        delete.iter().for_each(|name| self.fleet.remove_rules(name));
        self.settle();
    }

    fn latest_setup(&self) -> &Setup {
        self.fleet.trials.joint.as_ref().map_or(&self.fleet.in_force, |trial| &trial.setup)
    }

    /// Calls `read` with the node's latest input.
    pub fn with_input<T>(&self, name: &str, read: impl FnOnce(&Input<'_>) -> T) -> Option<T> {
        let node_input = self.fleet.latest_input(self.fleet.nodes.get(name)?);
        let mut input = self.latest_setup().input(name, &node_input);
        input.is_unheard = false;
        Some(read(&input))
    }

    /// What the master wants of a node, if it knows one of that name.
    pub fn aim(&self, name: &str) -> Option<Aim> {
        let node = self.fleet.nodes.get(name)?;
        let (wanted, options) = self.fleet.aim(node)?;
        Some(Aim { wanted, options, is_unheard: node.outcome.as_ref()?.summary.awaits_worker })
    }

    /// What the eviction guard holds back.
    pub fn held_taints(&self) -> Vec<HeldTaint> {
        self.fleet.held_taints()
    }

    /// What the loss guard holds back.
    pub fn held_losses(&self) -> Vec<HeldLoss> {
        self.fleet.held_losses()
    }
}

impl Fleet {
    /// Says what time it is at an instant.
    pub fn set_clock(&mut self, now: Instant, time: SystemTime) {
        self.clock = Clock::new(now, time.try_into().unwrap_or_default());
    }

    /// The status that each rule object should have, if an overview is due.
    pub fn statuses(&mut self, now: Instant) -> Option<Vec<(String, RuleStatus)>> {
        let views = self.overview(now)?.rules.into_iter();
        Some(
            views
                .map(|one| (one.target.name.clone(), status::rule_status(&one, &one.stored)))
                .collect(),
        )
    }

    /// How long the running master has waited for a worker cannot be read, but the node shows it.
    fn guess_silences(&mut self, now: Time) {
        let is_silent = |node: &&Node| self.latest_input(node).silence != Silence::Over;
        let silent = self.nodes.values().filter(is_silent);
        let guesses = silent.map(|node| (node.state.name().clone(), self.guess_worker(node, now)));
        for (name, worker) in guesses.collect::<Vec<(Name, _)>>() {
            self.nodes.entry(name).and_modify(|node| node.worker = worker);
        }
    }

    fn guess_worker(&self, node: &Node, now: Time) -> Worker {
        let (name, since) = (node.state.name(), node.pace.created);
        let Some(grace) = self.config.node_feature_grace_period.positive() else {
            return Worker::Object;
        };
        let mut node_input = self.latest_input(node);
        let mut changes = |silence| {
            node_input.silence = silence;
            let wanted = self.in_force.decide(name, &node_input).wanted;
            plan(&self.config, &node.state.resumed(), &wanted, &Options::default()).changes
        };
        let (if_over, if_awaited) = (changes(Silence::Over), changes(Silence::Awaited));
        let removals = if_over.iter().filter(|change| change.after.is_none());
        let removals = Vec::from_iter(removals.map(|change| Key::new(change.kind, &change.name)));
        let created = node.state.creation_timestamp().and_then(|text| text.parse::<Time>().ok());
        // Once the period is over, the master removes what nothing gives, unless a guard holds it.
        if removals.iter().any(|key| self.loss_guard.holds(key)) {
            Worker::Object
        } else if !removals.is_empty() {
            Worker::Unheard(since)
        } else if if_awaited.iter().any(|change| change.after.is_none()) {
            Worker::Object
        } else if created.is_some_and(|time| time.plus(grace) > now)
            || if_over
                .iter()
                .any(|one| !if_awaited.contains(one) && !one.name.ends_with(":NoExecute"))
        {
            Worker::Awaited(since)
        } else {
            Worker::Object
        }
    }
}
