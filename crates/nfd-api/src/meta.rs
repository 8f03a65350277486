//! The part of an object's metadata that NFD reads.

use nfd_features::AttributeSet;
use nfd_policy::names::{NODE_NAME, node_of};
use serde::Deserialize;

/// Slim metadata. `managedFields`, which can be half of an object, is skipped.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Meta {
    /// The object's name.
    pub name: String,
    /// Its namespace, or nothing.
    pub namespace: String,
    /// What tells it from an earlier object of the same name.
    pub uid: String,
    /// Changes with every write.
    pub resource_version: String,
    /// Counts the changes to its spec.
    pub generation: i64,
    /// When it was created, in RFC 3339's form.
    pub creation_timestamp: Option<String>,
    /// Its labels.
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    pub labels: AttributeSet,
    /// Its annotations.
    #[serde(deserialize_with = "AttributeSet::deserialize_map")]
    pub annotations: AttributeSet,
    /// Its owners.
    pub owner_references: Vec<Owner>,
}

/// An owner reference.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Owner {
    /// The owner's group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's UID.
    pub uid: String,
}

impl Meta {
    /// The node that a NodeFeature with this metadata is about.
    pub fn node_name(&self) -> Option<&str> {
        node_of(self.labels.get(NODE_NAME), self.annotations.get(NODE_NAME))
    }
}
