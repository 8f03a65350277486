//! Where the worker's findings go.

#[cfg(feature = "grpc")]
mod grpc;
mod identity;
mod node_feature;
mod owners;
mod sets;

use std::time::Duration;

#[cfg(feature = "grpc")]
pub use grpc::GrpcPublisher;
pub use identity::Identity;
use nfd_features::compact::Reference;
#[cfg(feature = "grpc")]
use nfd_grpc::CallError;
pub use node_feature::NodeFeaturePublisher;

use crate::{CoreConfig, Found};

/// It changes with every pod, so its changes wait for the timer or for another write.
pub(crate) const POD_INTERFACES: &str = "network.virtual";

/// Carries a node's features and labels to the master.
pub trait Publisher {
    /// What an earlier run left there, if that can be known. Called before the first publish.
    fn recall(&mut self) -> impl Future<Output = Result<Option<Found>, PublishError>> + Send;

    /// Sees to it that the master has `found`. Called on each change, and on the timer.
    fn publish(
        &mut self,
        found: &Found,
        config: &CoreConfig,
    ) -> impl Future<Output = Result<(), PublishError>> + Send;

    /// How soon after a publish it wants the next one, even without a change or the timer.
    fn next_check(&mut self, _config: &CoreConfig) -> Option<Duration> {
        None
    }
}

/// Why an attempt to publish failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// There is no usable kubeconfig or service account.
    #[error(transparent)]
    Connect(#[from] nfd_api::ConnectError),
    /// A request failed.
    #[error(transparent)]
    Api(#[from] nfd_api::Error),
    /// A call to the master failed.
    #[cfg(feature = "grpc")]
    #[error(transparent)]
    Grpc(#[from] CallError),
    /// The API server, or its etcd, takes no object of this size.
    #[error(
        "{cause}; the largest features are {largest}, and core.noPublishFeatures leaves features out"
    )]
    TooLarge {
        /// The refusal.
        cause: nfd_api::Error,
        /// The largest features, with their sizes.
        largest: String,
    },
    /// The node had a feature that is now neither found on it nor in its NodeFeatureSet.
    /// [`Publisher::recall`] looks for the set again.
    #[error(
        "not publishing, since {} is not found and its NodeFeatureSet {} cannot be read; if the node no longer has it, delete the NodeFeature",
        .0.feature, .0.id
    )]
    Forgotten(Reference),
}

impl PublishError {
    /// What kind of failure this is, as an HTTP status.
    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            #[cfg(feature = "grpc")]
            Self::Grpc(CallError::Unavailable(_)) => Some(503),
            #[cfg(feature = "grpc")]
            Self::Grpc(CallError::Refused(_)) => Some(400),
            #[cfg(feature = "grpc")]
            Self::Grpc(_) => None,
            Self::Connect(_) => None,
            Self::Api(error) => error.code(),
            Self::TooLarge { .. } => Some(413),
            Self::Forgotten(_) => Some(410),
        }
    }

    pub(crate) fn retry_after(&self) -> Duration {
        match self {
            Self::Api(error) => error.retry_after().unwrap_or_default(),
            _ => Duration::ZERO,
        }
    }
}
