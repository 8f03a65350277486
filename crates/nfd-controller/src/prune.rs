//! Removing every trace of an installation from the Nodes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use nfd_api::{Backoff, Client, DecodeError, Decoder, Error, Meta, NODES};
use nfd_features::Pool;
use nfd_patcher::{NodeDecoder, NodeState, plan_prune};
use nfd_policy::Config;

use crate::transient::is_transient;

const ATTEMPTS: usize = 6;

/// Why some Nodes may not be clean.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PruneError {
    /// The Nodes could not be listed.
    #[error(transparent)]
    List(Error),
    /// Some Nodes could not be read or written. Each has been logged, and the others are clean.
    #[error("{failed} of {total} nodes could not be pruned")]
    Nodes {
        /// How many failed.
        failed: usize,
        /// How many there are.
        total: usize,
    },
}

#[derive(Debug, thiserror::Error)]
enum NodeError {
    #[error(transparent)]
    Api(Error),
    #[error("node {0} cannot be decoded, and keeps what it has: {1}")]
    Unreadable(Arc<str>, DecodeError),
}

/// A Node that does not decode gets an empty plan, which must not pass for a clean one.
#[derive(Clone)]
struct Checked(NodeDecoder);

impl Decoder for Checked {
    type Spec<'a> = <NodeDecoder as Decoder>::Spec<'a>;
    type Status<'a> = <NodeDecoder as Decoder>::Status<'a>;
    type Output = (NodeState, Option<DecodeError>);

    fn decode(
        &mut self,
        meta: Meta,
        body: Result<(Self::Spec<'_>, Self::Status<'_>), DecodeError>,
    ) -> Self::Output {
        let fault = body.as_ref().err().cloned();
        (self.0.decode(meta, body), fault)
    }
}

/// Removes all tracked items and NFD's own annotations from every Node that is not paused.
pub async fn prune(client: &Client, config: &Config) -> Result<(), PruneError> {
    if config.no_publish {
        tracing::info!("nothing is pruned, because of noPublish");
        return Ok(());
    }
    let decoder = Checked(NodeDecoder::new(config, Pool::default()));
    let pages = NODES.with("limit", config.informer_page_size);
    let nodes = retrying(async || client.list(&pages, &mut decoder.clone()).await)
        .await
        .map_err(PruneError::List)?;
    let total = nodes.len();
    let mut results = futures_util::stream::iter(nodes)
        .map(|node| prune_node(client, config, decoder.clone(), node))
        .buffer_unordered(config.nfd_api_parallelism.get());
    let mut failed = 0;
    while let Some(result) = results.next().await {
        if let Err(error) = result {
            tracing::error!("{error}");
            failed += 1;
        }
    }
    if failed == 0 { Ok(()) } else { Err(PruneError::Nodes { failed, total }) }
}

async fn prune_node(
    client: &Client,
    config: &Config,
    mut decoder: Checked,
    node: (NodeState, Option<DecodeError>),
) -> Result<(), NodeError> {
    let name = node.0.name().clone();
    let mut listed = Some(node);
    let attempt = async || {
        let (node, fault) = match listed.take() {
            Some(node) => node,
            None => client.get_with(&NODES.named(&name), &mut decoder).await?,
        };
        if node.is_paused() {
            tracing::warn!("node {name} is paused, and keeps what it has");
            return Ok(None);
        }
        if plan_prune(config, &node).apply(client, || true).await?.is_some() {
            tracing::info!("node {name}: pruned");
        }
        Ok(fault)
    };
    match retrying(attempt).await {
        Ok(Some(fault)) => Err(NodeError::Unreadable(name, fault)),
        Err(error) if !error.is_not_found() => Err(NodeError::Api(error)),
        _ => Ok(()),
    }
}

/// Tries again after a conflict or an outage, but not after a refusal.
async fn retrying<T>(mut attempt: impl AsyncFnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if error.is_conflict() || is_transient(&error) => {
                tokio::time::sleep(backoff.delay_after(&error)).await;
            }
            result => return result,
        }
    }
    attempt().await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_node_that_does_not_decode_is_a_failure() {
        let (client, _listener) = crate::testing::unanswered_client().await;
        let config = Config::default();
        let mut decoder = Checked(NodeDecoder::new(&config, Pool::default()));
        let node = decoder.decode_json(br#"{"metadata": {"name": "n"}, "spec": {"taints": 7}}"#);
        let error = prune_node(&client, &config, decoder, node.unwrap()).await.unwrap_err();
        assert!(error.to_string().starts_with("node n cannot be decoded"), "{error}");
    }
}
