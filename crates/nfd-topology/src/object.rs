//! The content of a NodeResourceTopology, `topology.node.k8s.io/v1alpha2`.

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Topology {
    pub topology_policies: Vec<String>,
    pub attributes: Vec<Named<String>>,
    pub zones: Vec<Zone>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Named<Value> {
    pub name: String,
    pub value: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Zone {
    pub name: String,
    pub r#type: String,
    pub costs: Vec<Named<i64>>,
    pub resources: Vec<Resource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Resource {
    pub name: String,
    pub capacity: Quantity,
    pub allocatable: Quantity,
    pub available: Quantity,
}

/// A number with the largest of these suffixes, each `step` times the last, that leaves it whole.
pub(crate) fn with_suffix(mut number: u64, step: u64, suffixes: &[&str]) -> String {
    let mut chosen = "";
    for suffix in suffixes {
        if number == 0 || !number.is_multiple_of(step) {
            break;
        }
        (number, chosen) = (number / step, suffix);
    }
    format!("{number}{chosen}")
}
