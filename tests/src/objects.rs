//! Shorthand for the objects that most tests handle.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Api, items, text, until};

/// The namespace that our programs run in.
pub const NAMESPACE: &str = "node-feature-discovery";
/// What the master puts before a name that has no prefix.
pub const PREFIX: &str = "feature.node.kubernetes.io/";
/// The root of our API group.
pub const NFD: &str = "/apis/nfd.k8s-sigs.io/v1alpha1";
/// The Nodes.
pub const NODES: &str = "/api/v1/nodes";
/// The NodeFeatureRules.
pub const RULES: &str = "/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules";
/// The NodeFeatures in [`NAMESPACE`].
pub const FEATURES: &str =
    "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/node-feature-discovery/nodefeatures";
/// The NodeFeatureSets in [`NAMESPACE`].
pub const SETS: &str =
    "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/node-feature-discovery/nodefeaturesets";
/// The NodeFeatureGroups in [`NAMESPACE`].
pub const GROUPS: &str =
    "/apis/nfd.k8s-sigs.io/v1alpha1/namespaces/node-feature-discovery/nodefeaturegroups";
/// The Leases in [`NAMESPACE`].
pub const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/node-feature-discovery/leases";
/// The CustomResourceDefinitions.
pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const API_VERSION: &str = "nfd.k8s-sigs.io/v1alpha1";

impl Api {
    /// Creates a namespace.
    #[track_caller]
    pub fn add_namespace(&self, name: &str) -> Value {
        self.create("/api/v1/namespaces", json!({"metadata": {"name": name}}))
    }

    /// Creates a CustomResourceDefinition from YAML or JSON, and waits until it is served.
    #[track_caller]
    pub fn add_crd(&self, definition: &str) {
        let spec = &self.create_yaml(CRDS, definition)["spec"];
        let (group, version) = (text(&spec["group"]), text(&spec["versions"][0]["name"]));
        let path = format!("/apis/{group}/{version}/{}", text(&spec["names"]["plural"]));
        until(&format!("{path} is served"), || matches!(self.try_get(&path), Ok(Some(_))));
    }

    /// Registers a Node as a kubelet would, with one label and one annotation that are not ours.
    #[track_caller]
    pub fn add_node(&self, name: &str) -> Value {
        let hostname = name.get(..63).unwrap_or(name).trim_end_matches(['-', '.']);
        let resources = json!({"cpu": "8", "memory": "16Gi", "pods": "110"});
        let node = json!({
            "metadata": {
                "name": name,
                "labels": {"kubernetes.io/hostname": hostname},
                "annotations": {"node.alpha.kubernetes.io/ttl": "0"},
            },
            "status": {
                "capacity": resources,
                "allocatable": resources,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        });
        self.create(NODES, node)
    }

    /// Creates the NodeFeature that a node's worker would. `spec` has `features` and `labels`.
    #[track_caller]
    pub fn add_features(&self, node: &str, spec: Value) -> Value {
        self.add_features_in(NAMESPACE, node, node, spec)
    }

    /// Creates a NodeFeature for `node` under any name, as a third party would.
    #[track_caller]
    pub fn add_features_in(&self, namespace: &str, name: &str, node: &str, spec: Value) -> Value {
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "NodeFeature",
            "metadata": {"name": name, "labels": {"nfd.node.kubernetes.io/node-name": node}},
            "spec": spec,
        });
        self.create(&format!("{NFD}/namespaces/{namespace}/nodefeatures"), object)
    }

    /// Creates a NodeFeatureRule from a list of rules.
    #[track_caller]
    pub fn add_rules(&self, name: &str, rules: Value) -> Value {
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "NodeFeatureRule",
            "metadata": {"name": name},
            "spec": {"rules": rules},
        });
        self.create(RULES, object)
    }

    /// Replaces the rules of a NodeFeatureRule.
    #[track_caller]
    pub fn set_rules(&self, name: &str, rules: Value) -> Value {
        self.patch(&format!("{RULES}/{name}"), json!({"spec": {"rules": rules}}))
    }

    /// Reads a Node.
    #[track_caller]
    pub fn node(&self, name: &str) -> Value {
        self.get(&format!("{NODES}/{name}"))
    }

    /// Changes a Node by a JSON merge patch.
    #[track_caller]
    pub fn patch_node(&self, name: &str, patch: Value) -> Value {
        self.patch(&format!("{NODES}/{name}"), patch)
    }

    /// All labels of a Node.
    #[track_caller]
    pub fn labels(&self, node: &str) -> BTreeMap<String, String> {
        string_map(&self.node(node)["metadata"]["labels"])
    }

    /// One label of a Node. Here and below, a name without a slash gets [`PREFIX`].
    #[track_caller]
    pub fn label(&self, node: &str, name: &str) -> Option<String> {
        lookup(&self.node(node)["metadata"]["labels"], name)
    }

    /// One annotation of a Node.
    #[track_caller]
    pub fn annotation(&self, node: &str, name: &str) -> Option<String> {
        lookup(&self.node(node)["metadata"]["annotations"], name)
    }

    /// How much of a resource a Node has.
    #[track_caller]
    pub fn capacity(&self, node: &str, name: &str) -> Option<String> {
        lookup(&self.node(node)["status"]["capacity"], name)
    }

    /// The taints of a Node as `key=value:Effect` or `key:Effect`, sorted.
    #[track_caller]
    pub fn taints(&self, node: &str) -> Vec<String> {
        let spell =
            |taint: &Value| match [&taint["key"], &taint["value"], &taint["effect"]].map(text) {
                [key, "", effect] => format!("{key}:{effect}"),
                [key, value, effect] => format!("{key}={value}:{effect}"),
            };
        let mut taints: Vec<_> =
            items(&self.node(node)["spec"]["taints"]).iter().map(spell).collect();
        taints.sort();
        taints
    }
}

fn lookup(map: &Value, name: &str) -> Option<String> {
    let prefix = if name.contains('/') { "" } else { PREFIX };
    map[format!("{prefix}{name}")].as_str().map(str::to_owned)
}

pub(crate) fn string_map(map: &Value) -> BTreeMap<String, String> {
    let entries = map.as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()
}
