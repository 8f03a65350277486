//! All that the master knows, and what follows from it. No I/O: events and the time come in, and
//! jobs go out.
//!
//! | Word | Meaning |
//! |---|---|
//! | trial | An edit or a new config, run on every node before it comes into force. |
//! | doubt | A node's latest input, while it waits for the loss guard. |
//! | basis | The input whose answer a node shows. A node without one is kept *as found*. |
//! | recent gain | What a report gave within the window. Taking it back is no loss. |
//! | grant | The eviction guard's leave to put one `NoExecute` taint on one node. |
//! | arrival taint | A `NoExecute` taint that comes with a new node's first report, and needs no grant. |
//! | lifted taint | A `NoExecute` taint that goes although the change that ends it is held. |

mod edits;
mod evaluate;
mod expiry;
mod features;
mod groups;
mod hardware;
mod hardware_notices;
mod holds;
mod intake;
mod jobs;
mod judge;
mod losses;
mod machine;
mod node;
mod node_input;
pub(crate) mod overview;
mod pace;
mod policy;
pub(crate) mod preview;
mod publishing;
mod queue;
mod refusals;
mod responses;
mod rules;
mod setup;
mod streams;
mod summary;
mod suspects;
#[cfg(test)]
mod tests;
mod trials;
mod worker_pod;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use nfd_features::{AttributeSet, Pool};
use nfd_policy::Config;

use self::features::FeatureStore;
use self::groups::Groups;
use self::hardware::Hardware;
pub use self::jobs::{Job, Write};
use self::node::Node;
use self::policy::Policy;
use self::publishing::Publishing;
use self::queue::{Lane, Queue};
use self::rules::RuleStore;
use self::setup::Setup;
pub(crate) use self::streams::Stream;
use self::streams::Streams;
use self::summary::Summary;
use self::suspects::Suspects;
use self::trials::Trials;
use crate::clock::{Clock, Time};
use crate::events::Notice;
use crate::guards::{EvictionGuard, LossGuard, MassLoss, Scope};
use crate::metrics::Metrics;
use crate::name::Name;
use crate::{ReportError, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The first lists are arriving.
    Syncing,
    /// Nodes are first being evaluated. They may show an edit that is not in force here yet.
    Starting,
    Running,
}

/// The master's cache and planner.
///
/// Feed it each watch's events, then call [`advance`](Self::advance) and take jobs from
/// [`next_job`](Self::next_job) until there are none. It gives no job before every watch has
/// delivered a list and is open.
pub struct Fleet {
    /// The latest config. What of it can take something from nodes counts once it is `in_force`.
    config: Arc<Config>,
    serves_grpc: bool,
    clock: Clock,
    phase: Phase,
    pool: Pool,
    pub(crate) metrics: Metrics,
    streams: Streams,
    leading: bool,
    /// Whether jobs could be given out at the last `advance`.
    active: bool,

    nodes: BTreeMap<Name, Node>,
    features: FeatureStore,
    rules: RuleStore,
    groups: Groups,
    namespaces: HashMap<String, AttributeSet>,
    /// The latest one.
    policy: Policy,
    in_force: Arc<Setup>,
    /// The features that any rule or group looks at.
    reads: HashSet<String>,
    summaries: HashSet<Arc<Summary>>,

    to_evaluate: Queue,
    to_check: Queue,
    /// Nodes that something names but that are not known, to be asked for.
    to_look_up: BTreeSet<Name>,
    /// When something that is being held on to may run out.
    next_expiry: Option<Instant>,
    publishing: Publishing,
    /// Since when some watch has not been current.
    blind_since: Option<Instant>,
    /// What the API server has lately refused on some node.
    refused_elsewhere: Suspects,
    /// The API server asked for a pause until then.
    throttled_until: Option<Instant>,

    /// The nodes for which a report over gRPC waits to be written.
    awaiting_answer: BTreeSet<Name>,

    trials: Trials,
    /// The nodes whose latest input waits for the loss guard.
    doubts: BTreeMap<Name, Lane>,
    /// What those would lose.
    held_reports: Vec<MassLoss>,
    /// What edits have just lost after their wait.
    waited_out: Vec<MassLoss>,
    loss_guard: LossGuard,
    /// It guesses at a running master, which remembers more than its statuses say.
    is_preview: bool,
    /// The nodes that should have a `NoExecute` taint.
    to_evict: BTreeSet<Name>,
    eviction_guard: EvictionGuard,
    /// Something has changed since the guards last judged.
    verdict_is_stale: bool,
    /// When time alone may change their verdict.
    next_verdict: Option<Time>,
    /// The nodes whose write waits for it, or for their evaluation.
    awaiting_verdict: BTreeMap<Name, Lane>,

    hardware: Hardware,
    overview: overview::Schedule,
    pub(crate) notices: Vec<Notice>,
    /// The answers to reports over gRPC.
    pub(crate) report_answers: Vec<(Name, Result<(), ReportError>)>,
}

impl Fleet {
    /// A fleet of which nothing is known yet. Decoders should share their sets through `pool`.
    pub fn new(config: Arc<Config>, settings: &Settings, pool: Pool) -> Self {
        let in_force = Setup::new(config.clone());
        Self {
            clock: Clock::new(Instant::now(), jiff::Timestamp::now()),
            phase: Phase::Syncing,
            policy: in_force.policy.clone(),
            in_force: in_force.into(),
            streams: Streams::new(settings, &config),
            serves_grpc: settings.serves_grpc,
            leading: settings.leader_election.is_none(),
            active: false,
            config,
            pool,
            metrics: Metrics::default(),
            nodes: BTreeMap::new(),
            features: FeatureStore::default(),
            rules: RuleStore::default(),
            groups: Groups::default(),
            namespaces: HashMap::new(),
            reads: HashSet::new(),
            summaries: HashSet::new(),
            to_evaluate: Queue::default(),
            to_check: Queue::default(),
            to_look_up: BTreeSet::new(),
            next_expiry: None,
            publishing: Publishing::default(),
            blind_since: None,
            refused_elsewhere: Suspects::new(),
            throttled_until: None,
            awaiting_answer: BTreeSet::new(),
            trials: Trials::default(),
            doubts: BTreeMap::new(),
            held_reports: Vec::new(),
            waited_out: Vec::new(),
            loss_guard: LossGuard::default(),
            is_preview: false,
            to_evict: BTreeSet::new(),
            eviction_guard: EvictionGuard::default(),
            verdict_is_stale: true,
            next_verdict: None,
            awaiting_verdict: BTreeMap::new(),
            hardware: Hardware::default(),
            overview: overview::Schedule::default(),
            notices: Vec::new(),
            report_answers: Vec::new(),
        }
    }

    /// Acts on the time that has passed, and runs the rules on nodes that need it for a few
    /// milliseconds. Returns whether more such nodes are waiting.
    pub fn advance(&mut self, now: Instant) -> bool {
        let is_current = self.streams.are_current(now);
        let active = self.leading && is_current && !self.rules.kind_is_gone;
        if self.active != active {
            self.active = active;
            self.reset_write_queue();
        }
        self.sum_up_changes(now);
        // While a watch is down, the undoing of a mistake may have gone unseen.
        if !is_current {
            if self.blind_since.is_none() && self.has_started() {
                self.blind_since = Some(now);
            }
            return false;
        }
        // Workers could most likely not publish either.
        if let Some(blind) = self.blind_since.take() {
            self.move_grace_periods(|since| now - blind.saturating_duration_since(since));
        }
        let time = self.clock.time(now);
        if self.phase == Phase::Syncing {
            // The last list may have waited for its CRD, and the workers with it.
            self.move_grace_periods(|_| now);
            self.start(time);
        }
        self.follow_fleet_size();
        self.expire(now);
        self.to_check.release_due(now);
        if self.next_verdict.take_if(|due| *due <= time).is_some() {
            self.ask_guards();
        }
        self.evaluate_some(time)
    }

    fn start(&mut self, now: Time) {
        self.phase = Phase::Starting;
        self.follow_fleet_size();
        self.set_in_force(self.policy.clone());
        self.restore_guards(now);
        self.rules_changed();
    }

    fn has_started(&self) -> bool {
        self.phase != Phase::Syncing
    }

    /// Has the guards judge again.
    fn ask_guards(&mut self) {
        self.verdict_is_stale = true;
        self.overview.touch();
    }

    /// Whether `advance` has work left that waits for nothing.
    pub(crate) fn has_backlog(&self, now: Instant) -> bool {
        self.streams.are_current(now) && !self.is_settled()
    }

    /// When `advance` should be called although nothing has happened.
    pub(crate) fn next_wake(&self, now: Instant) -> Option<Instant> {
        let times = [
            self.streams.current_from(),
            self.next_expiry,
            self.publishing.due(),
            self.next_verdict.and_then(|time| self.clock.instant(time)),
            self.to_check.next_due(),
            self.throttled_until,
            self.overview.due(),
            self.hardware.due(),
        ];
        // A time in the past is waiting for something else, which will wake the loop itself.
        times.into_iter().flatten().filter(|time| *time > now).min()
    }

    /// Whether every watch has a complete list and is open.
    pub(crate) fn is_in_sync(&self) -> bool {
        self.streams.are_in_sync()
    }

    pub(crate) fn is_active(&self) -> bool {
        self.active
    }

    pub(crate) fn watches_nodes(&self) -> bool {
        self.streams.watches_nodes
    }

    /// Takes a reloaded config.
    pub fn set_config(&mut self, config: Arc<Config>, now: Instant) {
        let old = std::mem::replace(&mut self.config, config);
        self.streams.follow_config(&self.config);
        self.next_expiry = Some(now);
        if old.guards.pool_labels != self.config.guards.pool_labels {
            for node in self.nodes.values_mut() {
                node.scope = Scope::of(&node.state, &self.config.guards);
            }
        }
        if old.guards != self.config.guards {
            self.eviction_guard.revoke();
        }
        // Turning taints off removes them by name, so it waits for nothing else in the config.
        if !self.config.enable_taints && self.in_force.policy.config.enable_taints {
            let mut policy = self.in_force.policy.clone();
            Arc::make_mut(&mut policy.config).enable_taints = false;
            self.set_in_force(policy);
            self.evaluate_all();
        }
        self.select_namespaces();
        self.check_all();
    }

    /// Says whether this replica holds the Lease.
    pub fn set_leading(&mut self, leading: bool, now: Instant) {
        if self.leading == leading {
            return;
        }
        self.leading = leading;
        if self.serves_grpc {
            // Reports go to the leader alone, so what this replica heard, or did not, says nothing now.
            self.nodes.values_mut().for_each(|node| node.forget_report(now));
            self.next_expiry = Some(now);
            self.evaluate_all();
        }
        if leading && self.has_started() {
            self.take_over(self.clock.time(now));
        }
    }

    /// A standby judges for itself, but what the nodes show is the last leader's verdict.
    fn take_over(&mut self, now: Time) {
        self.rules.entries.values_mut().for_each(|entry| entry.adopt_stored(now));
        self.eviction_guard.revoke();
        for node in self.nodes.values_mut() {
            let shown = node.outcome.as_ref().map(|outcome| &outcome.wanted);
            if shown.is_some_and(|wanted| losses::would_lose_something(&node.state, wanted)) {
                node.basis = None;
            }
        }
        self.phase = Phase::Starting;
        self.restore_guards(now);
        self.rules_changed();
    }

    /// Queues every node for a plan, whose changes will not count as repairs.
    pub(crate) fn check_all(&mut self) {
        if self.active {
            for (name, node) in &mut self.nodes {
                node.pace.start_afresh();
                self.to_check.push(name, Lane::Bulk);
            }
        }
    }

    fn check(&mut self, name: &Name, lane: Lane) {
        if self.active {
            self.to_check.push(name, lane);
        }
    }

    /// An inactive master keeps no queue of writes: it looks at every node when it starts.
    fn reset_write_queue(&mut self) {
        self.to_check = Queue::default();
        self.to_look_up.clear();
        self.overview.touch();
        self.check_all();
        for name in std::mem::take(&mut self.awaiting_answer) {
            self.report_answers.push((name, Err(ReportError::NotWriting)));
        }
    }

    /// Answers the report over gRPC that waits for the node, if one does.
    fn answer_report(&mut self, name: &Name, answer: Result<(), ReportError>) {
        if let Some(name) = self.awaiting_answer.take(name) {
            self.report_answers.push((name, answer));
        }
    }
}
