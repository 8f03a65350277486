//! Deletes the NodeFeatures and NodeResourceTopologies of nodes that no longer exist.

mod sweep;

use std::collections::BTreeSet;
use std::time::Duration;

use nfd_api::{Backoff, Client, Event, Meta, MetaDecoder, NODES, Outage, Watcher};
use prometheus_client::registry::Registry;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use self::sweep::{Scope, Sweeper};

/// How a [`Collector`] works.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Settings {
    /// How often to check every object. Without it, that happens only when Nodes are listed anew.
    pub interval: Option<Duration>,
    /// The page size of lists; 0 asks for all at once.
    pub list_size: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self { interval: Some(Duration::from_secs(3600)), list_size: 200 }
    }
}

/// The loop of `nfd-gc`.
pub struct Collector {
    client: Client,
    settings: Settings,
    sweeper: Sweeper,
}

impl Collector {
    /// Registers the `nfd_gc_*` metrics. No request is sent yet.
    pub fn new(client: Client, settings: Settings, registry: &mut Registry) -> Self {
        Self {
            sweeper: Sweeper::new(client.clone(), settings.list_size, registry),
            client,
            settings,
        }
    }

    /// Collects until `shutdown`. It is ready once it has listed the Nodes.
    pub async fn run(self, readiness: watch::Sender<bool>, shutdown: CancellationToken) {
        let Self { client, settings, sweeper } = self;
        let (requests, requested) = mpsc::unbounded_channel();
        let nodes = NODES.with("limit", settings.list_size);
        let mut nodes = Watcher::new(client, nodes, MetaDecoder(|node: Meta| node.name));
        let follow = async {
            let mut outage = Outage::default();
            loop {
                let scope = match nodes.next().await {
                    Event::Listed(_) => {
                        readiness.send_replace(true);
                        Scope::All
                    }
                    Event::Deleted(node) => Scope::Nodes(BTreeSet::from([node])),
                    Event::Watching => {
                        outage.ended("watching nodes again");
                        continue;
                    }
                    Event::Interrupted(error) => {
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
    loop {
        let mut scope = tokio::select! {
            Some(scope) = requested.recv() => scope,
            () = &mut round => Scope::All,
            () = &mut retry, if unfinished.is_some() => unfinished.take().unwrap_or(Scope::All),
        };
        while let Ok(more) = requested.try_recv() {
            scope = scope.and(more);
        }
        let is_done = sweeper.sweep(&scope).await;
        if scope == Scope::All {
            round.set(next_round());
            unfinished = None;
        }
        if !is_done {
            retry.set(sleep(backoff.delay()));
            unfinished = unfinished.into_iter().chain([scope]).reduce(Scope::and);
        } else if unfinished.is_none() {
            backoff.reset();
        }
    }
}
