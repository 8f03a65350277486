//! Feeds the [`Fleet`] from the watches, and carries out its jobs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::{
    ApiPath, Client, Decoder, Error, Event, GroupStatus, Meta, MetaDecoder, NAMESPACES,
    NODE_FEATURE_GROUPS, NODE_FEATURE_RULES, NODE_FEATURES, NODES, NodeFeatureDecoder, Outage,
    RuleStatus, Watcher, WithinRoom,
};
use nfd_features::Pool;
use nfd_patcher::{NodeDecoder, NodeState};
use nfd_policy::Config;
use nfd_policy::names::FEATURE_NS;
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinSet;

use crate::compact::{Resolver, keep_sign};
use crate::election::Gate;
use crate::events::EventRecorder;
use crate::feeds::{Input, feed, feed_nodes, feed_rules};
use crate::fleet::overview::Overview;
use crate::name::Name;
use crate::reports::{Answer, Submission};
use crate::status::write_statuses;
use crate::{Fleet, Job, Settings, Write, probes};

/// Stands for "never" where a timer needs a time.
pub(crate) const FAR: Duration = Duration::from_secs(365 * 24 * 3600);

pub(crate) enum Done {
    Written(Write, Result<Option<String>, Error>),
    Read(Name, Result<Box<NodeState>, Error>),
    DeletionChecked(Name, Result<bool, Error>),
    PublishingChecked(Result<bool, Error>),
}

pub(crate) struct Driver {
    client: Client,
    gate: Gate,
    pub(crate) fleet: Fleet,
    config: Arc<Config>,
    node_decoder: NodeDecoder,
    inputs: mpsc::Sender<Input>,
    /// The watches, and the writers of Events and status.
    pub(crate) tasks: JoinSet<()>,
    pub(crate) jobs: JoinSet<Done>,
    watches_namespaces: bool,
    relist_nodes: Arc<Notify>,
    is_writing: watch::Sender<bool>,
    pub(crate) resync_at: Instant,
    outage: Outage,
    /// Writes that get no answer although the watches seem sound.
    write_outage: Outage,
    recorder: EventRecorder,
    overviews: watch::Sender<Arc<Overview>>,
    waiting: HashMap<Name, Vec<Answer>>,
}

impl Driver {
    pub(crate) fn start(
        client: Client,
        gate: Gate,
        fleet: Fleet,
        settings: &Settings,
        pool: &Pool,
        inputs: mpsc::Sender<Input>,
    ) -> Self {
        let config = gate.config.borrow().clone();
        let (recorder, send_events) = EventRecorder::new(client.clone(), gate.clone());
        let mut this = Self {
            node_decoder: NodeDecoder::new(&config, pool.clone()),
            client,
            gate,
            fleet,
            config,
            inputs,
            tasks: JoinSet::new(),
            jobs: JoinSet::new(),
            watches_namespaces: false,
            relist_nodes: Arc::default(),
            is_writing: watch::Sender::default(),
            resync_at: Instant::now(),
            outage: Outage::default(),
            write_outage: Outage::default(),
            recorder,
            overviews: watch::Sender::default(),
            waiting: HashMap::new(),
        };
        this.tasks.spawn(send_events);
        this.tasks.spawn(write_statuses(
            this.client.clone(),
            this.gate.clone(),
            this.overviews.subscribe(),
        ));
        let nodes = this.watcher(&NODES, this.node_decoder.clone());
        this.tasks.spawn(feed_nodes(nodes, this.relist_nodes.clone(), this.inputs.clone()));
        if settings.node_features {
            this.follow_features(pool);
        }
        if settings.rules {
            let rules = this.watcher(&NODE_FEATURE_RULES, WithinRoom::<RuleStatus>::default());
            this.tasks.spawn(feed_rules(rules, Input::Rules, this.inputs.clone()));
        }
        if settings.groups {
            let groups = this.watcher(&NODE_FEATURE_GROUPS, WithinRoom::<GroupStatus>::default());
            this.tasks.spawn(feed_rules(groups, Input::Groups, this.inputs.clone()));
        }
        this.follow_config();
        this
    }

    fn watcher<D: Decoder>(&self, collection: &ApiPath, decoder: D) -> Watcher<D> {
        Watcher::new(
            self.client.clone(),
            collection.with("limit", self.config.informer_page_size),
            decoder,
        )
    }

    fn follow<D>(&mut self, collection: &ApiPath, decoder: D, wrap: fn(Event<D::Output>) -> Input)
    where
        D: Decoder<Output: Send> + Send + 'static,
    {
        self.tasks.spawn(feed(self.watcher(collection, decoder), wrap, self.inputs.clone()));
    }

    fn follow_features(&mut self, pool: &Pool) {
        let watcher = self.watcher(&NODE_FEATURES, NodeFeatureDecoder(pool.clone()));
        let (events, watched) = mpsc::channel(1);
        self.tasks.spawn(feed(watcher, std::convert::identity, events));
        let (waiting, sign_wanted) = (self.fleet.metrics.awaiting_sets.clone(), Arc::default());
        let resolver = Resolver::new(&self.client, pool.clone(), waiting, Arc::clone(&sign_wanted));
        self.tasks.spawn(resolver.run(watched, self.inputs.clone()));
        let (client, namespace) = (self.client.clone(), self.config.namespace.clone());
        self.tasks.spawn(keep_sign(client, namespace, self.is_writing.subscribe(), sign_wanted));
    }

    pub(crate) fn reconfigure(&mut self) {
        self.config = self.gate.config.borrow().clone();
        self.fleet.set_config(self.config.clone(), Instant::now());
        self.follow_config();
    }

    fn follow_config(&mut self) {
        if self.config.denies_label_ns(FEATURE_NS) {
            tracing::warn!(
                "denyLabelNs bans {FEATURE_NS}, so no built-in label is set; list it in extraLabelNs to keep them"
            );
        }
        let selects = self.config.restrictions.node_feature_namespace_selector.is_some();
        if selects && !self.watches_namespaces {
            self.watches_namespaces = true;
            self.follow(
                &NAMESPACES,
                MetaDecoder(|meta: Meta| (meta.name, meta.labels)),
                Input::Namespaces,
            );
        }
        self.plan_resync();
    }

    fn plan_resync(&mut self) {
        // A bare number in the config is nanoseconds, which would keep the loop spinning.
        let period =
            self.config.resync_period.positive().map(|period| period.max(Duration::from_secs(1)));
        self.resync_at = Instant::now() + period.unwrap_or(FAR);
    }

    /// Does what is due. Returns whether there is more to do at once.
    pub(crate) fn step(&mut self, now: Instant) -> bool {
        let is_leading = self.gate.is_leading();
        self.fleet.set_leading(is_leading, now);
        self.fleet.metrics.leader.set(is_leading.into());
        let was_active = self.fleet.is_active();
        self.fleet.advance(now);
        publish(&self.is_writing, self.fleet.is_active() && !self.config.no_publish);
        let is_resync = now >= self.resync_at;
        if is_resync {
            self.plan_resync();
        }
        // Nodes may have joined during a slow first list, an outage or a time as standby.
        let resumes = self.fleet.is_active() && !was_active;
        if !self.fleet.watches_nodes() && (is_resync || resumes) {
            self.relist_nodes.notify_one();
        } else if is_resync {
            self.fleet.check_all();
        }
        while self.jobs.len() < self.config.nfd_api_parallelism.get() {
            let Some(job) = self.fleet.next_job(now) else { break };
            self.start_job(job);
        }

        if let Some(overview) = self.fleet.overview(now) {
            let rules = overview.rules.iter().flat_map(|view| &view.problems);
            let groups = overview.groups.iter().flat_map(|view| &view.problems);
            rules.chain(groups).for_each(|notice| self.recorder.record(notice));
            self.overviews.send_replace(Arc::new(overview));
        }
        for notice in std::mem::take(&mut self.fleet.notices) {
            self.recorder.record(&notice);
        }
        self.answer_reports();
        self.fleet.has_backlog(now)
    }

    pub(crate) fn take(&mut self, input: Input) {
        match input.interruption() {
            // An expired watch is routine.
            Some(error) if error.code() == Some(410) => tracing::debug!("{error}; listing again"),
            Some(error) => self.outage.failed(error),
            None => {}
        }
        let (now, was_in_sync) = (Instant::now(), self.fleet.is_in_sync());
        match input {
            Input::Nodes(event) => self.fleet.on_nodes(event, now),
            Input::NodeWatchDenied => self.fleet.on_node_watch_denied(now),
            Input::Features(event) => self.fleet.on_features(event, now),
            Input::Rules(event) => self.fleet.on_rules(event, now),
            Input::Groups(event) => self.fleet.on_groups(event, now),
            Input::Namespaces(event) => self.fleet.on_namespaces(event, now),
        }
        if !was_in_sync && self.fleet.is_in_sync() {
            self.outage.ended("in sync with the API server");
        }
    }

    fn start_job(&mut self, job: Job) {
        let client = self.client.clone();
        match job {
            Job::Write(write) => {
                let gate = self.gate.clone();
                self.jobs.spawn(async move {
                    let result = write.plan.apply(&gate.limit(&client), || gate.may_write()).await;
                    Done::Written(write, result)
                })
            }
            Job::Read(name) => {
                let mut decoder = self.node_decoder.clone();
                self.jobs.spawn(async move {
                    let result = client.get_with(&NODES.named(&name), &mut decoder).await;
                    Done::Read(name, result.map(Box::new))
                })
            }
            Job::ConfirmDeletion(name) => self.jobs.spawn(async move {
                let counts = probes::rule_object_counts(&client, &name).await;
                Done::DeletionChecked(name, counts)
            }),
            Job::CheckPublishing => {
                let namespace = self.config.namespace.clone();
                self.jobs.spawn(async move {
                    Done::PublishingChecked(probes::workers_can_publish(&client, &namespace).await)
                })
            }
        };
    }

    pub(crate) fn finish(&mut self, done: Done) {
        let now = Instant::now();
        match done {
            Done::Written(write, result) => {
                match &result {
                    Ok(_) => self.write_outage.ended("nodes can be written again"),
                    Err(error) if error.code().is_none() && self.fleet.is_in_sync() => {
                        self.write_outage.failed(error)
                    }
                    Err(_) => {}
                }
                self.fleet.on_written(&write, result, now);
            }
            Done::Read(name, result) => self.fleet.on_read(&name, result.map(|state| *state), now),
            Done::PublishingChecked(can) => self.fleet.on_publishing_checked(can, now),
            Done::DeletionChecked(name, exists) => {
                self.fleet.on_deletion_checked(&name, exists, now)
            }
        }
    }

    pub(crate) fn submit(&mut self, Submission { node, labels, features, answer }: Submission) {
        // What was answered before this report is no answer to it.
        self.answer_reports();
        match self.fleet.on_report(&node, &labels, features, Instant::now()) {
            Ok(()) => {
                let answers = self.waiting.entry(node).or_default();
                answers.retain(|answer| !answer.is_closed());
                answers.push(answer);
            }
            Err(error) => drop(answer.send(Err(error))),
        }
    }

    fn answer_reports(&mut self) {
        for (node, result) in std::mem::take(&mut self.fleet.report_answers) {
            for answer in self.waiting.remove(&node).unwrap_or_default() {
                let _ = answer.send(result.clone());
            }
        }
    }
}

/// Wakes nobody unless the value changes.
pub(crate) fn publish(flag: &watch::Sender<bool>, value: bool) {
    flag.send_if_modified(|old| std::mem::replace(old, value) != value);
}
