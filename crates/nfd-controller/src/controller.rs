//! The master: its settings, its start and stop, and the events that wake it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::Client;
use nfd_features::Pool;
use nfd_policy::Config;
use prometheus_client::registry::Registry;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::driver::{Driver, FAR};
use crate::election::{Elector, Gate};
use crate::reports::Submission;
use crate::{Fleet, Reporter};

const INPUT_BACKLOG: usize = 32;
/// How long writes under way may take at shutdown. Each names a resource version, so a late one is harmless.
const DRAIN: Duration = Duration::from_secs(1);
/// After costly rules have kept the thread for this long, it is left to other tasks for a moment.
const LONG_STEP: Duration = Duration::from_millis(50);
const REST: Duration = Duration::from_millis(10);

/// What is fixed for as long as a master runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Watch NodeFeatures. On by default.
    pub node_features: bool,
    /// Watch NodeFeatureRules. On by default.
    pub rules: bool,
    /// Fill in NodeFeatureGroups.
    pub groups: bool,
    /// Workers may report through a [`Reporter`], so a node without a NodeFeature keeps what it has
    /// until it reports.
    pub serves_grpc: bool,
    /// Compete for the Lease, under a name that starts with this one.
    pub leader_election: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            node_features: true,
            rules: true,
            groups: false,
            serves_grpc: false,
            leader_election: None,
        }
    }
}

/// A master. It keeps every Node in line with its features and the rules.
pub struct Controller {
    client: Client,
    config: watch::Receiver<Arc<Config>>,
    settings: Settings,
    pool: Pool,
    fleet: Fleet,
    reporter: Reporter,
    submissions: mpsc::Receiver<Submission>,
}

impl Controller {
    /// Registers the metrics; nothing is sent yet. The config's `namespace`, `instance` and
    /// `disable_auto_prefix` must not change later.
    pub fn new(
        client: Client,
        config: watch::Receiver<Arc<Config>>,
        settings: Settings,
        registry: &mut Registry,
    ) -> Self {
        let pool = Pool::default();
        let fleet = Fleet::new(config.borrow().clone(), &settings, pool.clone());
        fleet.metrics.register(registry);
        let (reporter, submissions) = mpsc::channel(1);
        Self { client, config, settings, pool, fleet, reporter: Reporter(reporter), submissions }
    }

    /// The way in for features that come over gRPC.
    pub fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }

    /// Runs until `shutdown`, through any outage. `ready` turns true once everything has been listed.
    pub async fn run(self, ready: watch::Sender<bool>, shutdown: CancellationToken) {
        let Self { client, mut config, settings, pool, fleet, mut submissions, .. } = self;
        let elector = settings
            .leader_election
            .as_ref()
            .map(|host| Elector::new(client.clone(), config.clone(), host));
        let gate = Gate { term: elector.as_ref().map(Elector::subscribe), config: config.clone() };
        let mut terms = gate.term.clone();
        let (sender, mut inputs) = mpsc::channel(INPUT_BACKLOG);
        let mut state = Driver::start(client, gate, fleet, &settings, &pool, sender);

        // A replica that cannot see the cluster must not keep one that can from leading.
        let resign = CancellationToken::new();
        let (mut is_ready, stop) = (ready.subscribe(), resign.clone());
        let election = tokio::spawn(async move {
            let waited =
                stop.run_until_cancelled(is_ready.wait_for(|ready| *ready)).await.is_some();
            if let Some(elector) = elector.filter(|_| waited) {
                elector.run(stop).await;
            }
        });

        let mut timer = std::pin::pin!(sleep_until((Instant::now() + FAR).into()));
        loop {
            let now = Instant::now();
            let is_busy = state.step(now);
            // A yield gives the others one turn, and to renew the Lease takes many.
            if now.elapsed() > LONG_STEP {
                tokio::time::sleep(REST).await;
            }
            if state.fleet.is_in_sync() && !shutdown.is_cancelled() && !*ready.borrow() {
                tracing::info!("ready: all objects are listed");
                ready.send_replace(true);
            }
            let wake = state
                .fleet
                .next_wake(now)
                .map_or(state.resync_at, |wake| wake.min(state.resync_at));
            if timer.deadline() != wake.into() {
                timer.as_mut().reset(wake.into());
            }
            tokio::select! {
                () = shutdown.cancelled() => break,
                Some(input) = inputs.recv() => state.take(input),
                Some(Ok(done)) = state.jobs.join_next() => state.finish(done),
                Some(submission) = submissions.recv() => state.submit(submission),
                Ok(()) = config.changed() => state.reconfigure(),
                Some(()) = async { terms.as_mut()?.changed().await.ok() } => {}
                () = &mut timer => {}
                () = tokio::task::yield_now(), if is_busy => {}
            }
            while let Ok(input) = inputs.try_recv() {
                state.take(input);
            }
            while let Some(Ok(done)) = state.jobs.try_join_next() {
                state.finish(done);
            }
        }
        state.tasks.abort_all();
        let _ = timeout(DRAIN, state.jobs.join_all()).await;
        resign.cancel();
        let _ = election.await;
    }
}
