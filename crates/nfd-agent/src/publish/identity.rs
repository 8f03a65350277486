//! Who the worker is in its cluster.

/// Who the worker is in its cluster.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Identity {
    /// The name of its node.
    pub node: String,
    /// The namespace of its pod, and so of its NodeFeature.
    pub namespace: String,
    /// The name of its pod.
    pub pod_name: Option<String>,
    /// The UID of its pod.
    pub pod_uid: Option<String>,
}
