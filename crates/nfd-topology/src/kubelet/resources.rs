//! The pod-resources service.

use std::path::Path;

use tonic::transport::Endpoint;

use super::in_time;
use crate::Error;
use crate::pod_resources::pod_resources_lister_client::PodResourcesListerClient;
use crate::pod_resources::{Allocatable, Nothing, Pod};

/// As much as the kubelet's own clients take.
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// What the kubelet has to give, and who holds what.
pub(crate) struct Books {
    pub allocatable: Allocatable,
    pub pods: Vec<Pod>,
}

impl Books {
    /// Connects anew each time, since a kubelet that restarts replaces its socket.
    pub(crate) async fn read(socket: &Path) -> Result<Self, Error> {
        let ask = async {
            let address = format!("unix://{}", socket_file(socket).display());
            let channel = Endpoint::from_shared(address)?.connect().await?;
            let mut kubelet =
                PodResourcesListerClient::new(channel).max_decoding_message_size(MAX_ANSWER_BYTES);
            Ok(Self {
                allocatable: kubelet.get_allocatable_resources(Nothing {}).await?.into_inner(),
                pods: kubelet.list(Nothing {}).await?.into_inner().pods,
            })
        };
        in_time(ask).await.map_err(|cause| Error::PodResources { socket: socket.into(), cause })
    }
}

/// The socket may be given as a `unix://` address.
pub(super) fn socket_file(socket: &Path) -> &Path {
    socket.to_str().map_or(socket, |text| Path::new(text.trim_start_matches("unix://")))
}
