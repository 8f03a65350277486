//! What a `SetLabels` call does.

use std::net::SocketAddr;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};

use crate::wire::{SetLabelsReply, SetLabelsRequest, labeler_server};
use crate::{LabelerReport, Refusal, identity};

const MAX_NODE_NAME_BYTES: usize = 253;

/// The Labeler as one connection sees it.
pub(crate) struct Labeler<Handler> {
    pub(crate) handler: Arc<Handler>,
    pub(crate) peer: SocketAddr,
    /// The client's certificate, if it has to be that of the node.
    pub(crate) must_match: Option<CertificateDer<'static>>,
    /// Asks the client to take its next call to a new connection.
    pub(crate) retire: CancellationToken,
}

impl<Handler> Labeler<Handler> {
    fn admit(&self, node: &str) -> Result<(), Status> {
        if node.is_empty() || node.len() > MAX_NODE_NAME_BYTES {
            let expected = format!("expected a node_name of 1 to {MAX_NODE_NAME_BYTES} bytes");
            return Err(Status::invalid_argument(expected));
        }
        match &self.must_match {
            Some(certificate) if !identity::is_for_node(certificate, node) => {
                Err(Status::permission_denied(format!(
                    "the client certificate is not for node {node:?}"
                )))
            }
            _ => Ok(()),
        }
    }
}

#[tonic::async_trait]
impl<Handler, Answer> labeler_server::Labeler for Labeler<Handler>
where
    Handler: Fn(LabelerReport) -> Answer + Send + Sync + 'static,
    Answer: Future<Output = Result<(), Refusal>> + Send,
{
    async fn set_labels(
        &self,
        request: Request<SetLabelsRequest>,
    ) -> Result<Response<SetLabelsReply>, Status> {
        let request = request.into_inner();
        let refused = |status: Status| {
            tracing::warn!(peer = %self.peer, "refused a gRPC call: {}", status.message());
            status
        };
        self.admit(&request.node_name).map_err(refused)?;
        let node = request.node_name.clone();
        tracing::debug!(node, version = request.nfd_version, "a node reports over gRPC");
        match (self.handler)(request.into()).await {
            Ok(()) => Ok(Response::new(SetLabelsReply {})),
            Err(Refusal::UnknownNode) => {
                Err(refused(Status::not_found(format!("there is no node {node:?}"))))
            }
            Err(Refusal::Failed(cause)) => Err(Status::aborted(format!("node {node:?}: {cause}"))),
            Err(Refusal::Unavailable(cause)) => {
                self.retire.cancel();
                Err(Status::unavailable(cause))
            }
        }
    }
}
