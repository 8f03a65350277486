//! The worker's loop: wait for a reason, discover, publish.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::{Backoff, Outage, jittered};
use nfd_sources::{Host, SourceName};
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::metrics::Metrics;
use crate::publish::POD_INTERFACES;
use crate::tracker::Tracker;
use crate::triggers::{Triggers, sleep_until};
use crate::{Config, Discovery, Found, PublishError, Publisher};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(30));
const ONESHOT_ATTEMPTS: u32 = 4;

/// Keeps what a [`Publisher`] holds equal to what a host has.
pub struct Worker<P> {
    host: Host,
    node: String,
    configs: watch::Receiver<Arc<Config>>,
    config: Arc<Config>,
    publisher: P,
    has_recalled: bool,
    metrics: Metrics,
    backoff: Backoff,
    outage: Outage,
}

impl<P: Publisher> Worker<P> {
    /// Prepares a worker for the node named `node`, and registers its metrics.
    pub fn new(
        host: Host,
        node: &str,
        mut configs: watch::Receiver<Arc<Config>>,
        publisher: P,
        registry: &mut Registry,
    ) -> Self {
        let config = configs.borrow_and_update().clone();
        Self {
            host,
            node: node.into(),
            configs,
            config,
            publisher,
            has_recalled: false,
            metrics: Metrics::register(registry, node),
            backoff: BACKOFF,
            outage: Outage::default(),
        }
    }

    /// Discovers once, and tries a few times to publish that.
    pub async fn run_once(mut self) -> Result<(), PublishError> {
        // Nobody would be there to let go of what is held.
        let mut tracker = self.tracker(Duration::ZERO);
        tracker.refresh(&SourceName::all().collect(), &BTreeSet::new());
        for _ in 1..ONESHOT_ATTEMPTS {
            match self.publish(&mut tracker).await {
                Ok(()) => return Ok(()),
                Err(error) => tokio::time::sleep(self.failed(&error)).await,
            }
        }
        self.publish(&mut tracker).await
    }

    /// Follows the host and the config until the future is dropped, which is safe at any time.
    /// `ready` turns true with the first publish.
    pub async fn run(mut self, ready: watch::Sender<bool>) -> Infallible {
        let all = SourceName::all().collect();
        // Watching comes before reading, so that no change falls in between.
        let mut triggers = Triggers::new(self.host.clone());
        let mut tracker =
            self.tracker(self.config.core.removal_delay.positive().unwrap_or_default());
        self.discover(&mut tracker, &mut triggers, &all);
        let mut published = Found::default();
        let mut next_publish = Some(Instant::now());
        let mut next_check = None;
        let mut next_round = self.next_round();
        loop {
            let due = tracker.next_due();
            let must_publish = tokio::select! {
                () = sleep_until(next_publish) => {
                    next_publish = match self.publish(&mut tracker).await {
                        Ok(()) => {
                            published = tracker.current().clone();
                            ready.send_replace(true);
                            let delay = self.publisher.next_check(&self.config.core);
                            next_check = delay.map(|delay| Instant::now() + delay);
                            None
                        }
                        Err(error) => Some(Instant::now() + self.failed(&error)),
                    };
                    false
                }
                () = sleep_until(next_check) => {
                    next_check = None;
                    true
                }
                () = sleep_until(next_round) => {
                    self.discover(&mut tracker, &mut triggers, &all);
                    next_round = self.next_round();
                    true
                }
                () = sleep_until(due.map(|(time, _)| time)) => {
                    let source = due.into_iter().map(|(_, source)| source).collect();
                    self.discover(&mut tracker, &mut triggers, &source);
                    false
                }
                sources = triggers.next() => {
                    self.discover(&mut tracker, &mut triggers, &sources);
                    false
                }
                Ok(()) = self.configs.changed() => {
                    self.discover(&mut tracker, &mut triggers, &all);
                    let new = self.configs.borrow_and_update().clone();
                    let old = std::mem::replace(&mut self.config, new);
                    tracker.configure(&old.core, &self.config);
                    next_round = self.next_round();
                    let new = &self.config.core;
                    (old.core.owners(), old.core.no_publish, &old.core.no_publish_features)
                        != (new.owners(), new.no_publish, &new.no_publish_features)
                        || old.core.compact_features != new.compact_features
                }
            };
            self.metrics.empty_mounts.set(tracker.empty_mounts() as i64);
            if must_publish || is_news(tracker.current(), &published) {
                next_publish.get_or_insert_with(Instant::now);
            }
        }
    }

    fn tracker(&self, removal_delay: Duration) -> Tracker {
        Tracker::new(Discovery::new(self.host.clone(), &self.node, &self.config), removal_delay)
    }

    fn next_round(&self) -> Option<Instant> {
        self.config.core.interval().map(|interval| Instant::now() + jittered(interval))
    }

    fn discover(
        &self,
        tracker: &mut Tracker,
        triggers: &mut Triggers,
        sources: &BTreeSet<SourceName>,
    ) {
        let start = Instant::now();
        for source in tracker.refresh(sources, &triggers.unfinished()) {
            self.metrics.errors_of(source).inc();
        }
        tracing::debug!("read {sources:?} in {:?}", start.elapsed());
        if sources.len() == SourceName::all().count() {
            self.metrics.discovery_seconds.observe(start.elapsed().as_secs_f64());
        }
    }

    async fn publish(&mut self, tracker: &mut Tracker) -> Result<(), PublishError> {
        if self.config.core.no_publish {
            tracing::debug!("not publishing {:?}", tracker.current().labels);
            return Ok(());
        }
        if !self.has_recalled {
            if let Some(published) = self.publisher.recall().await? {
                tracker.seed(&published);
            }
            self.has_recalled = true;
        }
        let outcome = self.publisher.publish(tracker.current(), &self.config.core).await;
        self.has_recalled = !matches!(outcome, Err(PublishError::Forgotten(_)));
        outcome?;
        self.backoff.reset();
        self.outage.ended("publishing works again");
        Ok(())
    }

    /// Notes a failure, and says how long to wait.
    fn failed(&mut self, error: &PublishError) -> Duration {
        self.metrics.publish_errors.inc();
        self.outage.failed_with(error.code(), error);
        self.backoff.delay().max(error.retry_after())
    }
}

fn is_news(current: &Found, published: &Found) -> bool {
    let lasting = |found: &Found| {
        let mut features = found.features.clone();
        features.retain(|name| name != POD_INTERFACES);
        features
    };
    current.labels != published.labels || lasting(current) != lasting(published)
}
