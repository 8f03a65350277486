//! Why a pass failed.

use std::path::PathBuf;

/// A failure to read the machine or the kubelet, or to publish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file of the host cannot be read.
    #[error(transparent)]
    Host(#[from] nfd_sources::Error),
    /// This sysfs file does not hold what it should.
    #[error("{0}: not in the form that the kernel writes")]
    Sysfs(String),
    /// sysfs lists no CPU.
    #[error("/sys/devices/system lists no NUMA node and no CPU; is the host's /sys mounted?")]
    NoCpus,
    /// The pod-resources service did not answer.
    #[error("cannot ask the kubelet at {} for pod resources: {cause}", socket.display())]
    PodResources {
        /// Its socket.
        socket: PathBuf,
        /// What went wrong.
        cause: String,
    },
    /// This text is no [`ConfigUri`](crate::ConfigUri).
    #[error("expected file:///path or https://host:port/configz, found {0:?}")]
    ConfigUri(String),
    /// The kubelet's config cannot be read.
    #[error("cannot read the kubelet's config from {uri}: {cause}")]
    KubeletConfig {
        /// Where it should be.
        uri: String,
        /// What went wrong.
        cause: String,
    },
    /// The cluster does not know the kind NodeResourceTopology.
    #[error(
        "the NodeResourceTopology CRD is not installed; the chart does that with topologyUpdater.createCRDs"
    )]
    NoCrd,
    /// A request to the API server failed.
    #[error(transparent)]
    Api(#[from] nfd_api::Error),
}
