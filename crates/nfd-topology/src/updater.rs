//! The updater's loop: wait for a reason, scan, publish.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use nfd_api::{Backoff, Client, Outage, jittered};
use nfd_sources::Host;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::kubelet::{StateWatch, TopologyManager, stale_mount};
use crate::publish::Publisher;
use crate::scan::Scanner;
use crate::{Config, Error, Settings};

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
/// Admitting one pod rewrites several state files, and one scan should see them all.
const GATHER: Duration = Duration::from_millis(200);

/// Keeps one node's NodeResourceTopology up to date.
pub struct Updater {
    settings: Settings,
    config: watch::Receiver<Arc<Config>>,
    scanner: Scanner,
    publisher: Option<Publisher>,
    /// The last good reading of the kubelet's config, and whether a new one is due.
    manager: Option<TopologyManager>,
    manager_is_stale: bool,
    manager_outage: Outage,
    liveness: watch::Sender<bool>,
    scan_errors: Counter,
    publish_errors: Counter,
}

impl Updater {
    /// Prepares an updater, and registers its metrics. Without a client it only scans.
    pub fn new(
        host: Host,
        settings: Settings,
        config: watch::Receiver<Arc<Config>>,
        client: Option<Client>,
        registry: &mut Registry,
    ) -> Self {
        let mut counter = |name: &str, help: &str| {
            let counter = Counter::default();
            registry.register(format!("nfd_topology_updater_{name}"), help, counter.clone());
            counter
        };
        Self {
            settings,
            config,
            scanner: Scanner::new(host),
            publisher: client.map(Publisher::new),
            manager: None,
            manager_is_stale: true,
            manager_outage: Outage::default(),
            liveness: watch::Sender::new(true),
            scan_errors: counter("scan_errors", "Failures to read the kubelet or sysfs"),
            publish_errors: counter("publish_errors", "Failures to read or write the object"),
        }
    }

    /// Has `liveness` turn false while a stale mount cuts the updater off from the kubelet.
    #[must_use]
    pub fn with_liveness(self, liveness: watch::Sender<bool>) -> Self {
        Self { liveness, ..self }
    }

    /// Scans and publishes once.
    pub async fn run_once(&mut self) -> Result<(), Error> {
        self.check_mounts();
        let config = self.config.borrow_and_update().clone();
        let scanned = match self.manager().await {
            Ok(manager) => self.scanner.scan(&self.settings, &config, &manager).await,
            Err(error) => Err(error),
        };
        if scanned.is_err() {
            self.scan_errors.inc();
        }
        let topology = scanned?;
        tracing::debug!("found {topology:?}");
        let Some(publisher) = &mut self.publisher else { return Ok(()) };
        let published = publisher.publish(&self.settings, topology).await;
        if published.is_err() {
            self.publish_errors.inc();
        }
        published
    }

    /// Follows the kubelet and the config until the future is dropped, which is safe at any time.
    /// `ready` turns true with the first complete pass.
    pub async fn run(mut self, ready: watch::Sender<bool>) -> Infallible {
        let mut state = StateWatch::new(self.settings.state_dir.as_deref());
        let interval = self.settings.interval;
        let next_round = || Instant::now() + jittered(interval.unwrap_or_default());
        let mut round = next_round();
        loop {
            self.run_until_done().await;
            ready.send_replace(true);
            tokio::select! {
                () = sleep_until(round), if interval.is_some() => {
                    self.manager_is_stale = true;
                    round = next_round();
                }
                () = state.changed() => sleep(GATHER).await,
                Ok(()) = self.config.changed() => {}
            }
        }
    }

    async fn run_until_done(&mut self) {
        let (mut backoff, mut outage) = (BACKOFF, Outage::default());
        while let Err(error) = self.run_once().await {
            let delay = if let Error::Api(error) = &error {
                outage.failed(error);
                backoff.delay_after(error)
            } else {
                outage.failed_with(matches!(error, Error::NoCrd).then_some(404), &error);
                // A kubelet that is away may come back with another config.
                self.manager_is_stale = true;
                backoff.delay()
            };
            sleep(delay).await;
        }
        outage.ended("the topology is up to date again");
    }

    fn check_mounts(&self) {
        let stale = stale_mount(&self.settings);
        let was_alive = self.liveness.send_replace(stale.is_none());
        if was_alive && let Some(path) = stale {
            tracing::error!(
                "the host has replaced what is mounted at {}; failing /healthz, since only a restart mounts it again",
                path.display()
            );
        }
    }

    async fn manager(&mut self) -> Result<TopologyManager, Error> {
        if !self.manager_is_stale
            && let Some(manager) = &self.manager
        {
            return Ok(manager.clone());
        }
        let Settings { kubelet_config, token_file, .. } = &self.settings;
        match (TopologyManager::read(kubelet_config, token_file.as_deref()).await, &self.manager) {
            (Ok(manager), _) => {
                self.manager_outage.ended("the kubelet's config can be read again");
                self.manager_is_stale = false;
                Ok(self.manager.insert(manager).clone())
            }
            (Err(error), Some(last)) => {
                self.scan_errors.inc();
                self.manager_outage.failed_with(None, error);
                Ok(last.clone())
            }
            (Err(error), None) => Err(error),
        }
    }
}
