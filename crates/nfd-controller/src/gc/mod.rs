//! Deletes the NodeFeatures and NodeResourceTopologies of nodes that no longer exist, and the
//! NodeFeatureSets that nothing uses.

mod counters;
mod sets;
mod sweep;
mod waiting;

use std::collections::BTreeSet;
use std::time::Duration;

use nfd_api::{Backoff, Client, Event, Meta, MetaDecoder, NODES, Outage, Watcher};
use prometheus_client::registry::Registry;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::counters::Counters;
use self::sets::SetCollector;
use self::sweep::{Scope, Sweeper};

/// Kubernetes deletes the pods of a missing Node within 80 seconds. Until then the node's worker
/// may run on, and would notice the loss of its object only on its timer. Later a new one starts.
const GRACE_PERIOD: Duration = Duration::from_secs(90);
/// The pause after a pass, in which the deletions of a scale-down gather for one list.
const SPACING: Duration = Duration::from_secs(3);

/// How a [`Collector`] works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How often to check every object. Without it, that happens only when Nodes are listed anew.
    pub interval: Option<Duration>,
    /// The page size of lists; 0 asks for all at once.
    pub list_size: u32,
    /// How long a node must be missing before its objects go. Without it, that is 90 seconds, or
    /// the interval if that is shorter.
    pub grace_period: Option<Duration>,
}

impl Settings {
    fn grace(&self) -> Duration {
        let interval = self.interval.unwrap_or(GRACE_PERIOD);
        self.grace_period.unwrap_or(interval.min(GRACE_PERIOD))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { interval: Some(Duration::from_secs(3600)), list_size: 200, grace_period: None }
    }
}

/// The loop of `nfd-gc`.
pub struct Collector {
    client: Client,
    settings: Settings,
    sweeper: Sweeper,
    sets: SetCollector,
}

impl Collector {
    /// Registers the `nfd_gc_*` metrics. No request is sent yet.
    pub fn new(client: Client, settings: Settings, registry: &mut Registry) -> Self {
        let (list_size, grace) = (settings.list_size, settings.grace());
        let kinds = Vec::from_iter(sweep::kind_names().chain([sets::KIND]));
        let counters = Counters::register(registry, &kinds);
        Self {
            sweeper: Sweeper::new(client.clone(), list_size, grace, counters.clone()),
            sets: SetCollector { client: client.clone(), list_size, grace, counters },
            client,
            settings,
        }
    }

    /// Collects until `shutdown`. It is ready while it has a current list of the Nodes.
    pub async fn run(self, readiness: watch::Sender<bool>, shutdown: CancellationToken) {
        let Self { client, settings, sweeper, sets } = self;
        let full_passes = sweeper.full_passes();
        let (requests, requested) = mpsc::unbounded_channel();
        let nodes = NODES.with("limit", settings.list_size);
        let mut nodes = Watcher::new(client, nodes, MetaDecoder(|node: Meta| node.name));
        let set_ready = |is_ready| readiness.send_replace(is_ready && !shutdown.is_cancelled());
        let follow = async {
            let mut outage = Outage::default();
            loop {
                let scope = match nodes.next().await {
                    Event::Listed(_) => {
                        set_ready(true);
                        Scope::All
                    }
                    Event::Deleted(node) => Scope::Nodes(BTreeSet::from([node])),
                    Event::Watching => {
                        set_ready(true);
                        outage.ended("watching nodes again");
                        continue;
                    }
                    Event::Interrupted(error) => {
                        // Without the permission to watch, it still works on its interval.
                        set_ready(error.is_forbidden() && error.verb() == "watch");
                        outage.failed(&error);
                        continue;
                    }
                    _ => continue,
                };
                if requests.send(scope).is_err() {
                    return;
                }
            }
        };
        tokio::select! {
            () = shutdown.cancelled() => {}
            () = follow => {}
            () = sets.run(full_passes) => {}
            () = sweep_on_request(sweeper, settings.interval, requested) => {}
        }
    }
}

async fn sweep_on_request(
    mut sweeper: Sweeper,
    interval: Option<Duration>,
    mut requested: mpsc::UnboundedReceiver<Scope>,
) {
    let next_round = || sleep(interval.unwrap_or(Duration::MAX));
    let mut round = std::pin::pin!(next_round());
    let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(300));
    let mut retry = std::pin::pin!(sleep(Duration::ZERO));
    let mut unfinished: Option<Scope> = None;
    let mut pause = std::pin::pin!(sleep(Duration::ZERO));
    loop {
        let time_left = sweeper.time_left();
        let next_request = async {
            pause.as_mut().await;
            requested.recv().await
        };
        let scope = tokio::select! {
            Some(scope) = next_request => {
                sweeper.note_request(&scope);
                Some(scope)
            }
            () = &mut round => Some(Scope::All),
            () = &mut retry, if unfinished.is_some() => unfinished.take(),
            () = sleep(time_left.unwrap_or_default()), if time_left.is_some() => None,
        };
        // These come before a deletion too, since they may start a node's time anew.
        let mut scopes = Vec::from_iter(scope);
        while let Ok(another) = requested.try_recv() {
            sweeper.note_request(&another);
            scopes.push(another);
        }
        let failed = match scopes.into_iter().reduce(Scope::and) {
            Some(scope) => {
                let is_full = scope == Scope::All;
                let failed = sweeper.examine(scope).await;
                pause.set(sleep(SPACING));
                if is_full {
                    round.set(next_round());
                    unfinished = None;
                }
                failed
            }
            None => sweeper.collect().await,
        };
        if let Some(failed) = failed {
            retry.set(sleep(backoff.delay()));
            unfinished = unfinished.into_iter().chain([failed]).reduce(Scope::and);
        } else if unfinished.is_none() && sweeper.time_left().is_none() {
            backoff.reset();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_interval_shortens_the_grace_period_unless_that_is_given() {
        for (interval, given, expected) in [
            (Some(3600), None, 90),
            (None, None, 90),
            (Some(10), None, 10),
            (Some(1), None, 1),
            (Some(1), Some(600), 600),
            (Some(3600), Some(0), 0),
        ] {
            let [interval, grace_period] = [interval, given].map(|it| it.map(Duration::from_secs));
            let settings = Settings { interval, grace_period, ..Settings::default() };
            assert_eq!(settings.grace().as_secs(), expected);
        }
    }
}
