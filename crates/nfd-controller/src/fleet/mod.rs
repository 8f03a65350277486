//! All that the master knows, and what follows from it. No I/O: events and the time come in, and
//! jobs go out.

mod evaluate;
mod expiry;
mod features;
mod intake;
mod jobs;
mod node;
pub(crate) mod overview;
mod pace;
mod queue;
mod rules;
mod streams;
mod summary;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use nfd_api::{GroupStatus, RuleStatus};
use nfd_features::{AttributeSet, Pool};
use nfd_policy::Config;

use self::features::FeatureStore;
pub use self::jobs::{Job, Write};
use self::node::Node;
use self::queue::{Lane, Queue};
use self::rules::RuleStore;
pub(crate) use self::streams::Stream;
use self::streams::Streams;
use self::summary::Summary;
use crate::events::Notice;
use crate::metrics::Metrics;
use crate::{ReportError, Settings};

pub(crate) type Name = Arc<str>;

/// The master's cache and planner.
///
/// Feed it each watch's events, then call [`advance`](Self::advance) and take jobs from
/// [`next_job`](Self::next_job) until there are none. It gives no job before every watch has
/// delivered a list and is open.
pub struct Fleet {
    config: Arc<Config>,
    serves_grpc: bool,
    pool: Pool,
    pub(crate) metrics: Metrics,
    streams: Streams,
    leading: bool,
    /// Whether jobs could be given out at the last `advance`.
    active: bool,

    nodes: BTreeMap<Name, Node>,
    features: FeatureStore,
    rules: RuleStore<RuleStatus>,
    groups: RuleStore<GroupStatus>,
    namespaces: HashMap<String, AttributeSet>,
    /// The features that any rule or group looks at.
    reads: HashSet<String>,
    summaries: HashSet<Arc<Summary>>,

    to_evaluate: Queue,
    to_check: Queue,
    /// Nodes that something names but that are not known, to be asked for.
    to_look_up: BTreeSet<Name>,
    /// When something that is being held on to may run out.
    next_expiry: Option<Instant>,
    /// The API server asked for a pause until then.
    throttled_until: Option<Instant>,

    guard: evaluate::Guard,
    overview: overview::Schedule,
    pub(crate) notices: Vec<Notice>,
    /// The answers to reports over gRPC.
    pub(crate) settled: Vec<(Name, Result<(), ReportError>)>,
}

impl Fleet {
    /// A fleet of which nothing is known yet. Decoders should share their sets through `pool`.
    pub fn new(config: Arc<Config>, settings: &Settings, pool: Pool) -> Self {
        Self {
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
            groups: RuleStore::default(),
            namespaces: HashMap::new(),
            reads: HashSet::new(),
            summaries: HashSet::new(),
            to_evaluate: Queue::default(),
            to_check: Queue::default(),
            to_look_up: BTreeSet::new(),
            next_expiry: None,
            throttled_until: None,
            guard: evaluate::Guard::default(),
            overview: overview::Schedule::default(),
            notices: Vec::new(),
            settled: Vec::new(),
        }
    }

    /// Acts on the time that has passed, and runs the rules on nodes that need it for a few
    /// milliseconds. Returns whether more such nodes are waiting.
    pub fn advance(&mut self, now: Instant) -> bool {
        let active = self.leading && self.streams.are_current(now) && !self.rules.kind_is_gone;
        if active != std::mem::replace(&mut self.active, active) {
            self.switch_over();
        }
        if !self.streams.have_been_in_sync() {
            return false;
        }
        self.expire(now);
        self.to_check.release_due(now);
        self.evaluate_some()
    }

    /// Whether `advance` has work left that waits for nothing.
    pub(crate) fn has_backlog(&self) -> bool {
        self.streams.have_been_in_sync()
            && !(self.to_evaluate.is_empty() && self.guard.waiting.is_empty())
    }

    /// When `advance` should be called although nothing has happened.
    pub(crate) fn next_wake(&self, now: Instant) -> Option<Instant> {
        let times = [
            self.streams.current_from(),
            self.next_expiry,
            self.to_check.next_due(),
            self.throttled_until,
            self.overview.due(),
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

    pub(crate) fn set_config(&mut self, config: Arc<Config>, now: Instant) {
        self.config = config;
        self.streams.follow_config(&self.config);
        self.next_expiry = Some(now);
        self.evaluate_all();
        self.check_all();
    }

    pub(crate) fn set_leading(&mut self, leading: bool) {
        if std::mem::replace(&mut self.leading, leading) == leading || !self.serves_grpc {
            return;
        }
        // Reports go to the leader alone, so what this replica heard, or did not, says nothing now.
        self.nodes.values_mut().for_each(Node::forget_report);
        self.evaluate_all();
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
    fn switch_over(&mut self) {
        self.to_check = Queue::default();
        self.to_look_up.clear();
        self.overview.touch();
        self.check_all();
        for (name, node) in &mut self.nodes {
            if std::mem::take(&mut node.awaited) {
                self.settled.push((name.clone(), Err(ReportError::NotWriting)));
            }
        }
    }
}
