//! The master: its settings, its start and stop, and the events that wake it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nfd_api::Client;
use nfd_features::Pool;
use nfd_policy::Config;
use prometheus_client::registry::Registry;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinError;
use tokio::time::{sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::driver::{Driver, FAR, publish};
use crate::election::{Elector, Gate, Prospect};
use crate::reports::Submission;
use crate::{Fleet, Reporter, Settings};

const INPUT_BACKLOG: usize = 32;
/// How long writes under way may take at shutdown. Each names a resource version, so a late one is harmless.
const DRAIN: Duration = Duration::from_secs(1);
/// After costly rules have kept the thread for this long, it is left to other tasks for a moment.
const LONG_STEP: Duration = Duration::from_millis(50);
const REST: Duration = Duration::from_millis(10);

/// A master. It keeps every Node in line with its features and the rules.
pub struct Controller {
    client: Client,
    config: watch::Receiver<Arc<Config>>,
    settings: Settings,
    pool: Pool,
    fleet: Fleet,
    reporter: Reporter,
    submissions: mpsc::Receiver<Submission>,
    warming_up: watch::Sender<bool>,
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
        let (sender, submissions) = mpsc::channel(1);
        let (warming_up, is_warming_up) = watch::channel(true);
        let reporter = Reporter { submissions: sender, is_warming_up };
        Self { client, config, settings, pool, fleet, reporter, submissions, warming_up }
    }

    /// The way in for features that come over gRPC.
    pub fn reporter(&self) -> Reporter {
        self.reporter.clone()
    }

    /// Runs until `shutdown`, through any outage. `ready` is true while every watch is open and the
    /// Lease, if one is needed, is within reach.
    ///
    /// # Panics
    ///
    /// If one of its tasks does, since a master without a watch must not look healthy.
    pub async fn run(self, ready: watch::Sender<bool>, shutdown: CancellationToken) {
        let Self { client, mut config, settings, pool, fleet, mut submissions, warming_up, .. } =
            self;
        let elector = settings
            .leader_election
            .as_ref()
            .map(|host| Elector::new(client.clone(), config.clone(), host));
        let gate = Gate { term: elector.as_ref().map(Elector::subscribe), config: config.clone() };
        let mut terms = gate.term.clone();
        let mut prospects =
            elector.as_ref().map_or_else(|| watch::channel(Prospect::Good).1, Elector::prospects);
        let (sender, mut inputs) = mpsc::channel(INPUT_BACKLOG);
        let mut state = Driver::start(client, gate, fleet, &settings, &pool, sender);

        // A replica that cannot see the cluster must not keep one that can from leading.
        let resign = CancellationToken::new();
        let (mut is_ready, stop) = (ready.subscribe(), resign.clone());
        let mut election = tokio::spawn(async move {
            let waited =
                stop.run_until_cancelled(is_ready.wait_for(|ready| *ready)).await.is_some();
            if waited && let Some(elector) = elector {
                elector.run(stop.clone()).await;
            }
            stop.cancelled().await;
        });

        let mut timer = std::pin::pin!(sleep_until((Instant::now() + FAR).into()));
        let mut has_been_ready = false;
        loop {
            let now = Instant::now();
            let is_busy = state.step(now);
            let (prospect, is_active) = (*prospects.borrow(), state.fleet.is_active());
            let can_lead = is_active || prospect != Prospect::CutOff;
            let is_ready = state.fleet.is_in_sync() && can_lead && !shutdown.is_cancelled();
            if is_ready && !has_been_ready {
                has_been_ready = true;
                tracing::info!("ready: all objects are listed");
            }
            publish(&ready, is_ready);
            publish(&warming_up, !is_active && prospect != Prospect::Standby);
            // A yield gives the others one turn, and to renew the Lease takes many.
            if now.elapsed() > LONG_STEP {
                tokio::time::sleep(REST).await;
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
                Some(done) = state.jobs.join_next() => state.finish(rethrow(done)),
                Some(ended) = state.tasks.join_next() => rethrow(ended),
                ended = &mut election => rethrow(ended),
                Ok(()) = prospects.changed() => {}
                Some(submission) = submissions.recv() => state.submit(submission),
                Ok(()) = config.changed() => state.reconfigure(),
                Some(()) = async { terms.as_mut()?.changed().await.ok() } => {}
                () = &mut timer => {}
                () = tokio::task::yield_now(), if is_busy => {}
            }
            while let Ok(input) = inputs.try_recv() {
                state.take(input);
            }
            while let Some(done) = state.jobs.try_join_next() {
                state.finish(rethrow(done));
            }
        }
        drop(warming_up);
        state.tasks.abort_all();
        let _ = timeout(DRAIN, state.jobs.join_all()).await;
        resign.cancel();
        let _ = election.await;
    }
}

/// While the loop runs, its tasks are not cancelled, and those that follow a watch do not return.
fn rethrow<T>(outcome: Result<T, JoinError>) -> T {
    outcome.unwrap_or_else(|error| {
        tracing::error!("the master cannot go on: {error}");
        std::panic::resume_unwind(Box::new(error))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{Reply, scripted};

    #[tokio::test]
    async fn a_task_that_dies_ends_the_master() {
        for fatal in ["/nodes", "/nodefeatures", "/nodefeaturerules", "/leases/"] {
            let (client, _) = scripted(move |request| match request {
                _ if request.path.contains(fatal) => panic!("a defect"),
                _ if request.query.contains("watch=") => Reply::OpenEnded,
                _ => Reply::ok(json!({"metadata": {"resourceVersion": "1"}, "items": []})),
            });
            let leader_election = (fatal == "/leases/").then(|| "host".into());
            let settings = Settings { leader_election, ..Settings::default() };
            let config = watch::channel(Arc::default()).1;
            let controller = Controller::new(client, config, settings, &mut Registry::default());
            let run = tokio::spawn(controller.run(watch::Sender::default(), Default::default()));
            let ended = timeout(Duration::from_secs(60), run).await;
            assert!(ended.expect(fatal).unwrap_err().is_panic());
        }
    }
}
