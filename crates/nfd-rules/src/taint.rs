//! A node taint, as rules and Nodes hold it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::open_enum;

/// Keeps pods that do not tolerate it off a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema), schemars(extend("required" = ["effect", "key"])))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Taint {
    /// The taint's name. In a rule it needs a prefix.
    pub key: String,
    /// The value that a toleration may ask for.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub value: String,
    /// NoSchedule, PreferNoSchedule or NoExecute.
    #[cfg_attr(feature = "schemars", schemars(with = "String"))]
    pub effect: Effect,
    /// When the taint was put on the node.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "schemars", schemars(extend("format" = "date-time")))]
    pub time_added: Option<String>,
}

impl Taint {
    /// A taint without a time.
    pub fn new(key: impl Into<String>, value: impl Into<String>, effect: Effect) -> Self {
        Self { key: key.into(), value: value.into(), effect, time_added: None }
    }

    /// `key:Effect`. A node holds at most one taint of each name.
    pub fn name(&self) -> String {
        [&self.key, ":", self.effect.as_str()].concat()
    }

    /// Whether the two are equal but for their time.
    pub fn same(&self, other: &Taint) -> bool {
        self.key == other.key && self.effect == other.effect && self.value == other.value
    }
}

/// Prints as kubectl does: `key=value:Effect`, or `key:Effect`.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

/// What a taint does to pods that do not tolerate it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
#[non_exhaustive]
pub enum Effect {
    /// They are not scheduled on the node.
    NoSchedule,
    /// They are scheduled elsewhere if possible.
    PreferNoSchedule,
    /// They are not scheduled on the node, and running ones are evicted.
    NoExecute,
    /// A name that is no effect.
    Unknown(String),
}

open_enum!(Effect {
    NoSchedule = "NoSchedule", PreferNoSchedule = "PreferNoSchedule", NoExecute = "NoExecute",
});

impl Default for Effect {
    fn default() -> Self {
        Self::Unknown(String::new())
    }
}
