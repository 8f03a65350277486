//! Publishing over gRPC, without the Kubernetes API.

use nfd_grpc::{CallError, Client, LabelerReport};

use super::{PublishError, Publisher};
use crate::{CoreConfig, Found};

/// A Service sends each connection to any replica, and only the leader takes a report.
const TRIES_FOR_THE_LEADER: u32 = 4;

/// Reports to a master's Labeler, also when nothing has changed: a new master knows nothing.
pub struct GrpcPublisher {
    client: Client,
    node: String,
}

impl GrpcPublisher {
    /// Reports for the node named `node`.
    pub fn new(client: Client, node: &str) -> Self {
        Self { client, node: node.into() }
    }
}

impl Publisher for GrpcPublisher {
    async fn recall(&mut self) -> Result<Option<Found>, PublishError> {
        Ok(None)
    }

    async fn publish(&mut self, found: &Found, _: &CoreConfig) -> Result<(), PublishError> {
        let Found { features, labels } = found.clone();
        let report = LabelerReport { node: self.node.clone(), labels, features };
        for _ in 1..TRIES_FOR_THE_LEADER {
            match self.client.send(&report).await {
                Err(CallError::Unavailable(_)) => {}
                outcome => return Ok(outcome?),
            }
        }
        Ok(self.client.send(&report).await?)
    }
}
