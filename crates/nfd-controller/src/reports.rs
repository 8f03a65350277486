//! The way in for features that come over gRPC and not in a NodeFeature.

use nfd_features::{AttributeSet, Features};
use tokio::sync::{mpsc, oneshot};

use crate::fleet::Name;

pub(crate) type Answer = oneshot::Sender<Result<(), ReportError>>;

pub(crate) struct Submission {
    pub(crate) node: Name,
    pub(crate) labels: AttributeSet,
    pub(crate) features: Features,
    pub(crate) answer: Answer,
}

/// Why a node does not show what its worker reported.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// There is no such Node. Nothing was stored.
    #[error("there is no Node of that name")]
    UnknownNode,
    /// This replica is a standby, is stopping, or has no current view of the cluster.
    #[error("this master is not the one that writes at the moment")]
    NotWriting,
    /// An annotation on the Node stops all writes to it.
    #[error("the Node is paused by the annotation {}", nfd_policy::names::PAUSED)]
    Paused,
    /// The API server did not take the write. The master goes on trying.
    #[error(transparent)]
    Write(nfd_api::Error),
}

/// Hands a worker's features to a running [`Controller`](crate::Controller).
#[derive(Clone)]
pub struct Reporter(pub(crate) mpsc::Sender<Submission>);

impl Reporter {
    /// Takes these in place of the node's own NodeFeature, and returns once the Node is written.
    ///
    /// They are held in memory, and forgotten when this replica stops leading. Dropping the future
    /// only gives up on the answer.
    pub async fn report(
        &self,
        node: &str,
        labels: AttributeSet,
        features: Features,
    ) -> Result<(), ReportError> {
        let (answer, answered) = oneshot::channel();
        let submission = Submission { node: node.into(), labels, features, answer };
        self.0.send(submission).await.map_err(|_| ReportError::NotWriting)?;
        answered.await.unwrap_or(Err(ReportError::NotWriting))
    }
}
