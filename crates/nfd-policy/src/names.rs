//! The well-known label and annotation keys.

use std::borrow::Cow;
use std::fmt::Write;

use nfd_features::Digest;

use crate::syntax::MAX_NAME_LEN;

/// The namespace that a name without one gets.
pub const FEATURE_NS: &str = "feature.node.kubernetes.io";
/// [`FEATURE_NS`] with its slash.
pub const FEATURE_PREFIX: &str = "feature.node.kubernetes.io/";
/// The other namespace under `kubernetes.io` that labels may use.
pub(crate) const PROFILE_NS: &str = "profile.node.kubernetes.io";
/// The namespace of NFD's own annotations.
pub const NFD_NS: &str = "nfd.node.kubernetes.io";

/// On a NodeFeature, the label that names its node. If the name is too long for a label, an
/// annotation of the same key holds it in full.
pub const NODE_NAME: &str = "nfd.node.kubernetes.io/node-name";
/// On a NodeFeature, the annotation with the version of the worker that wrote it.
pub const WORKER_VERSION: &str = "nfd.node.kubernetes.io/worker.version";
/// On a NodeFeature, the annotation with the UID of the pod that wrote it.
pub const WORKER_POD_UID: &str = "nfd.node.kubernetes.io/worker.pod.uid";
/// On a Node, the annotation that stops all writes to it, unless its value is `false`.
pub const PAUSED: &str = "nfd.node.kubernetes.io/paused";
/// On a NodeFeatureRule, the annotation that lists the keys of the `NoExecute` taints that it may
/// put on any number of nodes at once.
pub const ALLOW_EVICTION: &str = "nfd.node.kubernetes.io/allow-eviction";
/// On any NodeFeatureRule, the annotation that lists the labels, resources and taint keys that may
/// leave any number of nodes at once.
pub const ALLOW_REMOVAL: &str = "nfd.node.kubernetes.io/allow-removal";

/// The name with the default prefix, unless it has a prefix already.
pub fn with_prefix(name: &str) -> Cow<'_, str> {
    if name.contains('/') { name.into() } else { [FEATURE_PREFIX, name].concat().into() }
}

/// The name without the default prefix. Any other prefix stays.
pub fn without_prefix(name: &str) -> &str {
    name.strip_prefix(FEATURE_PREFIX).unwrap_or(name)
}

/// Whether the kubelet reports this resource, so that NFD must never set or remove it.
pub fn is_kubelets_resource(name: &str) -> bool {
    ["cpu", "memory", "pods", "ephemeral-storage"].contains(&name)
        || name.starts_with("hugepages-") && !name.contains('/')
}

/// The value of the [`NODE_NAME`] label: the name itself or, if it is too long, its start and a hash.
pub fn node_label_value(node: &str) -> Cow<'_, str> {
    const HASH_BYTES: usize = 8;
    if node.len() <= MAX_NAME_LEN {
        return node.into();
    }
    let start = &node[..node.floor_char_boundary(MAX_NAME_LEN - 2 * HASH_BYTES - 1)];
    let mut value = format!("{start}-");
    for byte in &Digest::of(node.as_bytes()).as_bytes()[..HASH_BYTES] {
        let _ = write!(value, "{byte:02x}");
    }
    value.into()
}

/// The node that a NodeFeature is about, from its [`NODE_NAME`] label and annotation.
///
/// The annotation counts only for a name that a label cannot hold, and only beside a label.
pub fn node_of<'a>(label: Option<&'a str>, annotation: Option<&'a str>) -> Option<&'a str> {
    let label = label.filter(|label| !label.is_empty())?;
    Some(annotation.filter(|name| name.len() > MAX_NAME_LEN).unwrap_or(label))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_node_names_get_distinct_valid_label_values() {
        let [a, b] = ["a", "b"].map(|end| format!("{}{end}", "node.".repeat(13)));
        let value = node_label_value(&a);

        assert_eq!(crate::syntax::check_label_value(&value), Ok(()));
        assert_ne!(value, node_label_value(&b));
        assert_eq!(node_of(Some(&value), Some(&a)), Some(a.as_str()));
        assert_eq!(node_of(Some("n"), Some("other")), Some("n"));
    }
}
