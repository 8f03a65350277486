//! What a master leaves in a rule object's status for its successor, and for the tools. The doc
//! comments here become the CRD's descriptions.

use nfd_policy::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The version of an object's rules that is in force.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct LastGood {
    /// Its generation, which is an earlier one while an edit is held back.
    pub generation: i64,
    /// Its rules as JSON, each with the earlier versions that run where it fails.
    pub rules: String,
}

/// The guards' part in one object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct GuardStatus {
    /// What is held back: a NoExecute taint from coming, anything else from going.
    pub holds: Vec<Hold>,
    /// What was let through lately, and still counts: NoExecute taints that came, and anything
    /// else that went.
    pub recent: Vec<Hit>,
}

/// A label, extended resource or taint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Item {
    /// label, extendedResource or taint.
    #[schemars(with = "String")]
    pub kind: Kind,
    /// Its full name; for a taint, key:Effect.
    pub name: String,
}

impl Default for Item {
    fn default() -> Self {
        Self { kind: Kind::Label, name: String::new() }
    }
}

/// One item that a guard holds back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hold {
    /// The item.
    pub item: Item,
    /// The pool in which it hits too many nodes, or nothing for the whole cluster.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pool: String,
    /// How many nodes wait.
    pub nodes: i64,
    /// The number of nodes of which the share is taken. It does not grow during the hold.
    pub out_of: i64,
    /// When the hold began.
    #[schemars(extend("format" = "date-time"))]
    pub since: String,
}

/// The nodes that lately got or lost one item.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Hit {
    /// The item.
    pub item: Item,
    /// The pool of these nodes, if they are in one.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub pool: String,
    /// How many they are.
    pub nodes: i64,
    /// For a NoExecute taint, which they are: eight hex digits of a digest of each one's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digests: String,
    /// When they were hit, rounded up to a tenth of the window.
    #[schemars(extend("format" = "date-time"))]
    pub at: String,
}
