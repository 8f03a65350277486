//! What an updater is told: once in its settings, and at any time in its config.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use crate::ConfigUri;

/// `nfd-topology-updater.conf`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Config {
    /// The resources to leave out, by node name or for `*`.
    pub exclude_list: BTreeMap<String, Vec<String>>,
}

impl Config {
    pub(crate) fn excludes(&self, node: &str, resource: &str) -> bool {
        let lists = [node, "*"].into_iter().filter_map(|key| self.exclude_list.get(key));
        lists.flatten().any(|name| name == resource)
    }
}

/// Where an updater finds its kubelet, and what it reports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The name of the node.
    pub node: String,
    /// The kubelet's pod-resources socket.
    pub socket: PathBuf,
    /// The kubelet's config.
    pub kubelet_config: ConfigUri,
    /// The file with the token for `/configz`.
    pub token_file: Option<PathBuf>,
    /// The kubelet's state folder, to scan whenever it changes.
    pub state_dir: Option<PathBuf>,
    /// The time between scans.
    pub interval: Option<Duration>,
    /// Count only what the pods of this namespace hold.
    pub only_namespace: Option<String>,
    /// The namespace that owns the object, so that uninstalling removes it.
    pub owner_namespace: Option<String>,
    /// Whether to publish the pod fingerprint.
    pub fingerprint: bool,
}

impl Settings {
    /// Settings with the fingerprint on and nothing that is optional.
    pub fn new(node: String, socket: PathBuf, kubelet_config: ConfigUri) -> Self {
        Self {
            node,
            socket,
            kubelet_config,
            token_file: None,
            state_dir: None,
            interval: None,
            only_namespace: None,
            owner_namespace: None,
            fingerprint: true,
        }
    }
}
