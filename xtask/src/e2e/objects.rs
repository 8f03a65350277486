//! The fields of Kubernetes' objects that the suite reads. k8s-openapi would slow every xtask's build.

use std::collections::BTreeMap;

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Object<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Deserialize)]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

pub type Pod = Object<PodSpec, PodStatus>;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    #[serde(default)]
    pub node_name: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodStatus {
    #[serde(default)]
    pub container_statuses: Vec<ContainerStatus>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerStatus {
    pub ready: bool,
    pub restart_count: u32,
}

impl Pod {
    pub fn restarts(&self) -> u32 {
        self.status.container_statuses.iter().map(|container| container.restart_count).sum()
    }

    pub fn is_ready(&self) -> bool {
        self.status.container_statuses.first().is_some_and(|container| container.ready)
    }
}

pub type Node = Object<NodeSpec, NodeStatus>;

#[derive(Debug, Deserialize)]
pub struct NodeSpec {
    #[serde(default)]
    pub taints: Vec<Taint>,
}

#[derive(Debug, Deserialize)]
pub struct Taint {
    pub key: String,
}

#[derive(Debug, Deserialize)]
pub struct NodeStatus {
    #[serde(default)]
    pub capacity: BTreeMap<String, String>,
}

impl Node {
    pub fn has_taint(&self, key: &str) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == key)
    }
}

#[derive(Deserialize)]
pub struct ConfigMap {
    pub data: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Lease {
    pub spec: LeaseSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LeaseSpec {
    pub holder_identity: String,
}

#[derive(Deserialize)]
pub struct Topology {
    pub zones: Vec<Zone>,
}

#[derive(Deserialize)]
pub struct Zone {
    #[serde(default)]
    pub resources: Vec<ZoneResource>,
}

#[derive(Deserialize)]
pub struct ZoneResource {
    pub name: String,
    pub allocatable: String,
    pub available: String,
}
