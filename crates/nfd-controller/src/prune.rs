//! Removing every trace of an installation from the Nodes.

use std::time::Duration;

use futures_util::StreamExt;
use nfd_api::{Backoff, Client, Error, NODES};
use nfd_features::Pool;
use nfd_patcher::{NodeDecoder, NodeState, plan_prune};
use nfd_policy::Config;

const ATTEMPTS: usize = 6;

/// Why some Nodes may not be clean.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PruneError {
    /// The Nodes could not be listed.
    #[error(transparent)]
    List(Error),
    /// Some Nodes could not be written. Each has been logged, and the others are clean.
    #[error("{failed} of {total} nodes could not be pruned")]
    Nodes {
        /// How many failed.
        failed: usize,
        /// How many there are.
        total: usize,
    },
}

/// Removes all tracked items and NFD's own annotations from every Node that is not paused.
pub async fn prune(client: &Client, config: &Config) -> Result<(), PruneError> {
    if config.no_publish {
        tracing::info!("nothing is pruned, because of noPublish");
        return Ok(());
    }
    let decoder = NodeDecoder::new(config, Pool::default());
    let pages = NODES.with("limit", config.informer_page_size);
    let nodes = retrying(async || client.list(&pages, &mut decoder.clone()).await)
        .await
        .map_err(PruneError::List)?;
    let total = nodes.len();
    let results = futures_util::stream::iter(nodes)
        .map(|node| prune_node(client, config, decoder.clone(), node))
        .buffer_unordered(config.nfd_api_parallelism.get());
    let failures =
        results.filter_map(async |result| result.err()).inspect(|error| tracing::error!("{error}"));
    match failures.count().await {
        0 => Ok(()),
        failed => Err(PruneError::Nodes { failed, total }),
    }
}

async fn prune_node(
    client: &Client,
    config: &Config,
    mut decoder: NodeDecoder,
    node: NodeState,
) -> Result<(), Error> {
    let name = node.name().clone();
    let mut listed = Some(node);
    let attempt = async || {
        let node = match listed.take() {
            Some(node) => node,
            None => client.get_with(&NODES.named(&name), &mut decoder).await?,
        };
        if node.is_paused() {
            tracing::warn!("node {name} is paused, and keeps what it has");
        } else if plan_prune(config, &node).apply(client, || true).await?.is_some() {
            tracing::info!("node {name}: pruned");
        }
        Ok(())
    };
    retrying(attempt).await.or_else(|error| if error.is_not_found() { Ok(()) } else { Err(error) })
}

/// Tries again after a conflict or an outage, but not after a refusal.
async fn retrying<T>(mut attempt: impl AsyncFnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if matches!(error.code(), None | Some(409 | 429 | 500..)) => {
                tokio::time::sleep(backoff.delay_after(&error)).await;
            }
            result => return result,
        }
    }
    attempt().await
}
